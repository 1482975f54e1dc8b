/** Prints a command's result, for a person or with `--json` for a program. */
export function printResult({ json }: { json?: boolean }, result: object, text: string): void {
  console.log(json ? JSON.stringify(result, undefined, 2) : text);
}
