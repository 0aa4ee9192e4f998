description: Capitals
prompts:
  - label: short
    raw: "{{city}}"
  - label: long
    raw: "The capital is {{city}}"
providers:
  - echo
  - id: file://shouter.js
    label: shouter
defaultTest:
  assert:
    - { type: icontains, value: "{{answer}}", metric: correct }
    - { type: contains, value: "{{city}}", metric: spelling }
tests:
  - vars: { city: Paris, answer: paris }
  - vars: { city: Sydney, answer: canberra }
  - vars: { city: Oslo, answer: oslo }
