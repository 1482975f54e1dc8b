/** The base of every exported component: any argument may be an Output, and the children get plain values. */
import * as pulumi from "@pulumi/pulumi";
import type * as z from "zod";
import { describeIssue } from "../../model/config/wording.ts";
import { mustFinish } from "./finish.ts";
import { problemsRefusal } from "./refusal.ts";
import type { Owner } from "./register.ts";
import { findAsyncArguments, resolve, withUnknowns } from "./resolve.ts";

/** Each of `Values` as it may be given to `registerOutputs`. */
export type Outputs<Values> = { [Key in keyof Values]: pulumi.Input<Values[Key]> };

/** `Args` are the arguments once they are resolved, and `Values` the outputs. */
export abstract class Component<Args, Values> extends pulumi.ComponentResource<Outputs<Values>> {
  /** All of its outputs, to export from a program. */
  readonly outputs: pulumi.Inputs = {};
  readonly #name: string;
  readonly #args: Promise<Args>;

  /** The fields whose dotted paths match `passed` are not resolved, so they may be secret or unknown. */
  protected constructor(
    type: string,
    name: string,
    args: object,
    opts: pulumi.ComponentResourceOptions | undefined,
    passed?: RegExp,
  ) {
    const late = findAsyncArguments(args).filter(({ path }) => !passed?.test(path.join(".")));
    // A resolved value no longer says which resource it came from, and deletion must keep that order.
    const sources = late.length > 0 && { dependsOn: pulumi.all(late.map(({ input }) => input)).apply(() => []) };
    // Arguments that are given here are stored in the state, secrets and all.
    super(type, name, {}, sources ? pulumi.mergeOptions(opts, sources) : opts);
    this.#name = name;
    this.#args = resolve(args, late) as Promise<Args>;
    mustFinish(`${type.split(":").at(-1) ?? type} ${name}`, this.getData().then(Boolean));
  }

  protected abstract create(args: Args, owner: Owner): Outputs<Values> | Promise<Outputs<Values>>;

  /** Creates the children. A `dependsOn` on the component waits for this, and so for the children. */
  protected override async initialize(): Promise<Outputs<Values>> {
    await Promise.resolve(); // `super` calls it before the fields are set.
    const outputs = withUnknowns(await this.create(await this.#args, { parent: this, name: this.#name }));
    this.registerOutputs(outputs);
    return outputs;
  }

  protected output<Key extends keyof Values & string>(key: Key): pulumi.Output<Values[Key]> {
    const output = pulumi.output(this.getData().then((all) => all[key])) as pulumi.Output<Values[Key]>;
    this.outputs[key] = output;
    return output;
  }
}

/** Validates the arguments of a part that is used alone against a config `section`, and fills in the defaults. */
export function withDefaults<Args extends object, Section>(section: z.ZodType<Section>, args: Args): Args & Section {
  const { data, error } = section.safeParse(args);
  if (error) throw problemsRefusal(error.issues.map((issue) => describeIssue(issue, args)));
  return { ...args, ...data };
}
