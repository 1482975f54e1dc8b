import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";
import { importRule } from "./eslint.imports.js";

const HABITS = [
  {
    selector:
      ":matches(VariableDeclarator > .id, :function > .params, ArrayPattern > .elements, RestElement > .argument, AssignmentPattern > .left, ObjectPattern > Property > .value)[name='own']",
    message: "Name it for what it is.",
  },
  {
    selector:
      "VariableDeclarator[id.type='ArrayPattern'][init.type='ArrayExpression'], AssignmentExpression[left.type='ArrayPattern'][right.type='ArrayExpression']",
    message: "Give each its own statement.",
  },
  { selector: "ObjectExpression > SpreadElement > ObjectExpression", message: "Write the fields out." },
];

export default defineConfig(
  { ignores: [".sandbox", "dist"] },
  js.configs.recommended,
  { rules: { "no-restricted-syntax": ["error", ...HABITS] } },
  {
    files: ["**/*.ts"],
    ignores: ["test/**"],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      // The Kubernetes types are declared as classes, but only ever describe plain JSON here.
      "@typescript-eslint/no-misused-spread": "off",
      "@typescript-eslint/no-unsafe-class-instance-assignment": "off",
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }],
    },
  },
  {
    files: ["test/**/*.ts"],
    extends: [ts.configs.recommended],
    rules: {
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }],
      "no-restricted-syntax": [
        "error",
        ...HABITS,
        {
          selector: ":not(AwaitExpression) > CallExpression[callee.object.name='fc'][callee.property.name='assert']",
          message: "Await it, or the test cannot fail.",
        },
      ],
    },
  },
  { files: ["**/*.{js,cjs,mjs}"], languageOptions: { globals: { process: "readonly", console: "readonly" } } },
  { files: ["**/*.cjs", "examples/**/*.js"], languageOptions: { sourceType: "commonjs" } },
  { plugins: { project: { rules: { imports: importRule } } }, rules: { "project/imports": "error" } },
);
