/** Reads a CronJob's schedule as Kubernetes does, which is stricter than most crons: it has no weekday 7. */

const MACROS: Record<string, string> = { "@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0" };

const FIELDS = [
  { name: "minute", least: 0, most: 59 },
  { name: "hour", least: 0, most: 23 },
  { name: "day", least: 1, most: 31 },
  { name: "month", least: 1, most: 12, words: "jan feb mar apr may jun jul aug sep oct nov dec".split(" ") },
  { name: "weekday", least: 0, most: 6, words: "sun mon tue wed thu fri sat".split(" ") },
];

const DAY_MINUTES = 1440;
/** The calendar repeats after 28 years, and two more years close the gap at its end. */
const CYCLE_DAYS = 30 * 365;

interface Field {
  /** The values are in ascending order. */
  values: number[];
  isAny: boolean;
}

export type Schedule = { longestGapHours: number; fault?: undefined } | { fault: string };

const known = new Map<string, Schedule>();

export function readSchedule(text: string): Schedule {
  const schedule = known.get(text) ?? judge(text);
  known.set(text, schedule);
  return schedule;
}

function judge(text: string): Schedule {
  const words = (MACROS[text] ?? text).split(/ +/);
  if (words.length !== FIELDS.length) return { fault: 'Write five cron fields in quotes, such as "17 2 * * *".' };
  const fields = FIELDS.map((range, index) => readField(words[index] ?? "", range));
  const bad = FIELDS.find((_range, index) => !fields[index]);
  if (bad)
    return {
      fault: `Kubernetes refuses its ${bad.name}. Write numbers from ${bad.least} to ${bad.most}, and each range in that order.`,
    };

  const [minutes, hours, days, months, weekdays] = fields as [Field, Field, Field, Field, Field];
  const isDue = (date: Date): boolean => {
    const matches = [days.values.includes(date.getUTCDate()), weekdays.values.includes(date.getUTCDay())];
    // If both the day and the weekday are restricted, a date needs to match only one of them.
    return (
      months.values.includes(date.getUTCMonth() + 1) &&
      (days.isAny || weekdays.isAny ? !matches.includes(false) : matches.includes(true))
    );
  };
  const cycle = days.isAny && months.isAny ? 14 : CYCLE_DAYS;
  const dueDays = Array.from({ length: cycle }, (_none, day) => day).filter((day) => isDue(new Date(day * 86_400_000)));
  if (dueDays.length === 0)
    return { fault: "No day fits it, so no backup would be made. Correct its day or its month." };
  const times = hours.values.flatMap((hour) => minutes.values.map((minute) => hour * 60 + minute));
  const overnight = longestStep(dueDays) * DAY_MINUTES - (times.at(-1) ?? 0) + (times[0] ?? 0);
  return { longestGapHours: Math.max(overnight, longestStep(times)) / 60 };
}

/** Parses one cron field. Gives undefined if Kubernetes would refuse it. */
function readField(text: string, { least, most, words = [] }: (typeof FIELDS)[number]): Field | undefined {
  const numberOf = (word: string): number =>
    words.includes(word) ? words.indexOf(word) + least : /^\d+$/.test(word) ? Number(word) : NaN;
  const values = new Set<number>();
  let isAny = false;
  for (const item of text.toLowerCase().split(",")) {
    const [, star, first = "", last, step] = /^(?:([*?])|(\w+)(?:-(\w+))?)(?:\/(\d+))?$/.exec(item) ?? [];
    const from = star ? least : numberOf(first);
    const openEnd = (star ?? step) ? most : from;
    const to = last ? numberOf(last) : openEnd;
    const stride = Number(step ?? 1);
    if (!(least <= from && from <= to && to <= most && stride > 0)) return undefined;
    for (let value = from; value <= to; value += stride) values.add(value);
    isAny ||= star !== undefined && stride === 1;
  }
  return { values: [...values].sort((a, b) => a - b), isAny };
}

function longestStep(ascending: readonly number[]): number {
  return ascending.reduce((longest, value, index) => Math.max(longest, value - (ascending[index - 1] ?? value)), 0);
}

/** The age at which a backup is late under a schedule. Two hours are for the run itself. */
export function lateAfterHoursOf(text: string): number {
  const schedule = readSchedule(text);
  return Math.ceil(schedule.fault === undefined ? schedule.longestGapHours : 24) + 2;
}
