"""Inspect AI tasks, answered by its mock model. Writes the logs into the current folder."""

import shutil
import tempfile

from inspect_ai import Task, eval, eval_set
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, includes, match, mean, scorer


def model(name, answer):
    def reply(messages, *_):
        output = ModelOutput.from_content(name, answer(int(messages[-1].text)))
        output.usage = ModelUsage(input_tokens=5, output_tokens=2, total_tokens=7)
        return output

    return get_model(f"mockllm/{name}", custom_outputs=reply)


def careless(n):
    if n == 4:
        raise RuntimeError("the model is overloaded")
    return {1: "2", 2: "4, or 5"}.get(n, "0")


outages = [RuntimeError("the model is restarting")]


def flaky(n):
    if n == 4 and outages:
        raise outages.pop()
    return str(2 * n)


@scorer(metrics={"*": [mean()]})
def style():
    async def score(state, target):
        text = state.output.completion
        return Score(value={"brief": len(text) == 1, "tidy": "P" if "," in text else "C"})

    return score


def task(scorers, epochs=1):
    samples = [
        Sample(str(n), target=str(2 * n), id=n, metadata={"parity": "odd" if n % 2 else "even"})
        for n in range(1, 5)
    ]
    return Task(samples, scorer=scorers, epochs=epochs, name="doubling")


def write(name, model, scorers, epochs=1):
    with tempfile.TemporaryDirectory() as scratch:
        (log,) = eval(
            task(scorers, epochs),
            model=model,
            log_dir=scratch,
            log_format=name.rpartition(".")[2],
            fail_on_error=False,
            display="none",
        )
        shutil.copy(log.location, name)


write("inspect_careful.eval", model("careful", lambda n: str(2 * n)), match(), epochs=2)
write("inspect_careless.eval", model("careless", careless), match(), epochs=2)
write("inspect_scorers.json", model("careless", careless), [match(), includes(), style()])
eval_set(
    task(match()),
    model=model("flaky", flaky),
    log_dir="retried",
    max_samples=1,
    retry_wait=0.01,
    retry_cleanup=False,
    display="none",
)
