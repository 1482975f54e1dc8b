import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

const FOLDERS = ["cli", "components", "lib", "model", "operator", "policies", "sandbox", "services", "test"];

/** Lets `files` import from the named top-level folders and from no other. */
function layer(files, allowed) {
  const banned = FOLDERS.filter((folder) => !allowed.includes(folder));
  const pattern = {
    regex: `^(\\.\\./)+(${banned.join("|")})/`,
    message: `${files} may import only from ${allowed.join(", ")}.`,
  };
  return { files: [`${files}/**`], rules: { "no-restricted-imports": ["error", { patterns: [pattern] }] } };
}

export default defineConfig(
  { ignores: [".sandbox", "dist"] },
  js.configs.recommended,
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
      "no-restricted-syntax": [
        "error",
        {
          selector: ":not(AwaitExpression) > CallExpression[callee.object.name='fc'][callee.property.name='assert']",
          message: "Await it, or the test cannot fail.",
        },
      ],
    },
  },
  { files: ["**/*.{js,cjs,mjs}"], languageOptions: { globals: { process: "readonly", console: "readonly" } } },
  layer("model", ["model"]),
  layer("lib", ["lib"]),
  ...["components", "policies", "operator", "services"].map((folder) => layer(folder, [folder, "model", "lib"])),
  layer("cli", ["cli", "model", "lib"]),
  // The stand-ins are written from FACE's documentation, so that they can catch the model's mistakes.
  layer("sandbox/stand-ins", ["lib"]),
);
