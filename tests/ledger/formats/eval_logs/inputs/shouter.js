// A promptfoo provider that answers in capitals, fails on Oslo and claims a cache hit on Sydney.
module.exports = class {
  id() {
    return "shouter-v1";
  }

  async callApi(prompt) {
    if (prompt.includes("Oslo")) return { error: "the model is down" };
    return {
      output: prompt.toUpperCase(),
      tokenUsage: { prompt: prompt.length, completion: 2, total: prompt.length + 2 },
      cost: 0.25,
      cached: prompt.includes("Sydney"),
    };
  }
};
