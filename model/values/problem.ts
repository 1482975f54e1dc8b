/** A place in the stack config or in an object. */
export type Path = readonly (string | number)[];

/** The one shape of a config error: where, what is wrong, and the fix. It never holds a secret value. */
export interface Problem {
  path: Path;
  what: string;
  fix: string;
}

export const PROJECT = "face";

/** `["runners", "etl", "env", 0]` becomes `face:runners.etl.env[0]`, as `pulumi config set --path` takes it. */
export function formatPath(path: Path): string {
  // A key of another Pulumi namespace has its prefix already.
  if (path.length === 1 && /^[\w-]+:[\w-]+$/.test(String(path[0]))) return String(path[0]);
  return `${PROJECT}:${joinPath(path)}`;
}

export function joinPath(path: Path): string {
  const steps = path.map((step, index) => {
    if (typeof step === "number" || !/^[\w-]+$/.test(step)) return `[${JSON.stringify(step)}]`;
    return index === 0 ? step : `.${step}`;
  });
  return steps.join("");
}

export function formatProblem({ path, what, fix }: Problem): string {
  return `${formatPath(path)}: ${what}. ${fix}`;
}

export function valueAt(root: unknown, path: Path): unknown {
  return path.reduce<unknown>(
    (value, step) =>
      typeof value === "object" && value !== null && Object.hasOwn(value, step)
        ? (value as Record<string | number, unknown>)[step]
        : undefined,
    root,
  );
}
