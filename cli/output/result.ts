/** Prints a command's result, for a person or with `--json` for a program. */

export interface ResultOptions {
  json?: boolean;
}

export function printResult({ json }: ResultOptions, result: object, text: string): void {
  console.log(json ? JSON.stringify(result, undefined, 2) : text);
}
