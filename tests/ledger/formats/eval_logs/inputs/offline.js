// With its telemetry off, promptfoo still posts one event to say so. Nothing here needs a network.
globalThis.fetch = async () => {
  throw new Error("offline");
};
