/** Colours the words that name a state. Node leaves the colour out under `NO_COLOR`, and unless it is for a terminal. */
import { styleText } from "node:util";

const STATES = {
  green: "Healthy,Ready,verified,passed,good,promoted,current",
  yellow:
    "Suspended,Provisioning,Paused,Differs,Edited,Unchecked,deployed,applied,unverified,held,overridden,unfinished,archived,skipped",
  red: "Unhealthy,Unreachable,Invalid,Not deployed,Degraded,Stopped,Absent,Missing,Deleting,NotReady,failed,FAILED,interrupted,unreachable,damaged,late",
} as const;

const COLOURS = new Map(
  Object.entries(STATES).flatMap(([colour, words]) =>
    words.split(",").map((word) => [word, colour as keyof typeof STATES] as const),
  ),
);

/** Gives `text` in its colour if all of it is the name of a state. */
export function colourState(text: string, stream: NodeJS.WriteStream = process.stdout): string {
  const colour = COLOURS.get(text);
  return colour ? styleText(colour, text, { stream }) : text;
}

/** Colours the state in each line of the form `- passed …` or `<subject>: verified…`. */
export function colourLines(text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return text.replace(/(?<=^- |^[^:\n]+: )\w+(?=[., ]|$)/gm, (word) => colourState(word, stream));
}
