"""Mirrors three requests to two mocked models through LiteLLM, and logs and grades each."""

import asyncio
import contextlib
import json
from pathlib import Path

import litellm
from litellm.integrations.custom_logger import CustomLogger

payloads = []


class Collect(CustomLogger):
    async def async_log_success_event(self, kwargs, *_, **__):
        payload = kwargs["standard_logging_object"]
        if payload["status"] == "success":
            answer = payload["response"]["choices"][0]["message"]["content"]
            payload = {**payload, "judge": {"score": 10 if answer == "Hello" else 4}}
        payloads.append(payload)

    async_log_failure_event = async_log_success_event


async def main():
    litellm.callbacks = [Collect()]
    for request in range(3):
        for model in ("openai/gpt-4o", "openai/gpt-4o-mini"):
            answers = ["Hello", "Hi", "litellm.RateLimitError"]
            with contextlib.suppress(litellm.RateLimitError):
                await litellm.acompletion(
                    model=model,
                    messages=[{"role": "user", "content": "Hello"}],
                    mock_response=answers[request if model.endswith("mini") else 0],
                    metadata={"requester_metadata": {"request": f"r{request}"}},
                )
    async with asyncio.timeout(20):
        while len(payloads) < 6:  # LiteLLM logs in the background
            await asyncio.sleep(0.05)
    Path("litellm.jsonl").write_text("".join(json.dumps(p, default=str) + "\n" for p in payloads))


asyncio.run(main())
