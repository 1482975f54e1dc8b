/** Shows on a terminal that a command is at work, whenever it has printed nothing for a second. */
import { describeAge } from "./age.ts";

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const QUIET_MS = 1000;
const ERASE = "\x1b[K";
/** The cursor returns to where it was, so that a prompt of kubectl's, which this cannot see, stays whole. */
const SAVE_CURSOR = "\x1b7";
const RESTORE_CURSOR = "\x1b8";

export function showActivity(): void {
  const { stdout, stderr } = process;
  const draw = stderr.write.bind(stderr);
  let printedAt = 0;
  let isShown = false;
  let isMidLine = false;
  const erase = (): void => {
    if (isShown) draw(ERASE);
    isShown = false;
  };

  for (const stream of [stdout, stderr].filter(({ isTTY }) => isTTY)) {
    const write = stream.write.bind(stream) as (...args: unknown[]) => boolean;
    stream.write = (...args: unknown[]): boolean => {
      erase();
      printedAt = performance.now();
      isMidLine = !String(args[0]).endsWith("\n");
      return write(...args);
    };
  }
  let frame = 0;
  setInterval(() => {
    // A line that has not ended is a question, which waits for the user.
    if (isMidLine || performance.now() - printedAt < QUIET_MS) return;
    isShown = true;
    const text = `${FRAMES.charAt(frame++ % FRAMES.length)} ${describeAge(performance.now())}`;
    draw(SAVE_CURSOR + text + ERASE + RESTORE_CURSOR);
  }, 125).unref();
  process.on("exit", erase);
}
