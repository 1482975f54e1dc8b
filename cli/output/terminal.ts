/** Whether a person is at this stream. Some CI systems give a job a terminal, and they say so in the variable `CI`. */
export function isTerminal({ isTTY }: { isTTY?: boolean }): boolean {
  return isTTY === true && !process.env.CI;
}
