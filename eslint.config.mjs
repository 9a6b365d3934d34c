import recommended from "@eslint/js";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];

export default [
  {
    files: ["src/view/page/*.js"],
    rules: {
      ...recommended.configs.recommended.rules,
      "no-undef": "off", // tsc knows the browser's names
      "eqeqeq": "error",
      "max-len": ["error", 120],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...markup.map((property) => ({ property, message: "Names must stay text: use dom.js." })),
      ],
    },
  },
];
