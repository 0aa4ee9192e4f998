description: One provider twice, and a test that uses an earlier answer
prompts: ["{{word}} {{earlier}}"]
providers:
  - { id: echo, config: { temperature: 0 } }
  - { id: echo, config: { temperature: 1 } }
  - file://shouter.js
evaluateOptions: { maxConcurrency: 1 }
tests:
  - { vars: { word: one }, options: { storeOutputAs: earlier } }
  - vars: { word: two }
