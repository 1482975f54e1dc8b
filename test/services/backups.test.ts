import { afterEach, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { runRestoreSteps, resume } from "../../cli/deploy/restore-flow.ts";
import { bucketsIn, type Request } from "../../model/face/backup/manifest.ts";
import { asAnnotations } from "../../model/face/database/binding.ts";
import { dataLocationOf } from "../../model/face/database/data-location.ts";
import { ledgerLease } from "../../services/keeper/ledger-lease.ts";
import { MemoryWorld } from "../support/recovery/memory-world.ts";
import type { Fault } from "../support/recovery/sequences.ts";

describe("the Jobs of backups, over a cluster in memory", () => {
  let world: MemoryWorld, first: string;
  const ask = <Given extends Request>(request: Given) => world.command(undefined, (steps) => steps.ask(request));
  const backUp = async () => (await ask({ do: "create" })).backup.id;
  const states = async () => (await ask({ do: "list" })).backups.map(({ id, state }) => [id, state]);
  const restore = (intent = {}, fault?: Fault) =>
    world.command(fault, (steps) =>
      runRestoreSteps(steps, { backup: first, save: true, skipDamaged: false, ...intent }),
    );

  /** Kills the Job later and later, until it has begun to replace the data. */
  async function interruptWhileReplacing() {
    for (let at = 0; at < 1; at += 0.05) {
      await restore({}, { kind: "kill Job", at }).catch(() => {});
      const { record } = await world.observe();
      if (record?.phase === "replacing") return record;
    }
    return assert.fail("No kill came while the data was being replaced.");
  }

  beforeEach(async () => {
    world = await new MemoryWorld(1).install();
    await world.write("a", "put", "one");
    first = await backUp();
    await world.write("a", "put", "two");
  });
  afterEach(() => world.remove());

  it("leave another installation's backup until it is deleted by name, and build nothing on it", async () => {
    await world.mishap("cluster lost", undefined);
    await world.write("a", "put", "one");
    await backUp();
    const ours = await backUp();
    assert.deepEqual(await states(), [
      [first, "good"],
      [ours, "good"],
    ]);
    assert.ok((await world.observe()).backups[1]!.uploads.every((upload) => !upload.includes(first)));

    await assert.rejects(ask({ do: "delete", ids: [first, "20200101-000000-abcd"] }), /There is no backup 20200101/);
    await ask({ do: "delete", ids: [first] });
    assert.deepEqual(await states(), [[ours, "good"]]);
    assert.ok([...world.stores.objects.vault.keys()].every((key) => !key.includes(first)));
  });

  it("neither back up nor resume data that is half replaced, and delete no backup that the restore needs", async () => {
    const { saved } = await interruptWhileReplacing();
    await assert.rejects(backUp(), /has replaced only some of the data/);
    await assert.rejects(world.command(undefined, resume), /has replaced only some of the data/);
    for (const id of [first, saved!]) await assert.rejects(ask({ do: "delete", ids: [id] }), /A restore needs backup/);
  });

  it("go on with a restore whose save has since been damaged only with --no-save", async () => {
    const { saved } = await interruptWhileReplacing();
    await world.loseUpload((await world.observe()).backups.at(-1)!.uploads.find((upload) => upload.includes(saved!))!);
    await assert.rejects(restore(), /no longer whole in backup .* add --no-save/);
    assert.equal((await restore({ save: false })).outcome, "verified");
  });

  it("never verify a restore with --skip-damaged, and keep the live database if the backup's is damaged", async () => {
    await world.loseUpload(
      (await world.observe()).backups[0]!.uploads.find((upload) => upload.startsWith("data/database/"))!,
    );
    await assert.rejects(restore(), /No data was changed\.\n.* --skip-damaged$/);
    const { ok, outcome, leftOut } = await restore({ skipDamaged: true });
    assert.deepEqual([ok, outcome, leftOut!.names], [false, "deployed", ['database/face-control-plane: "face.db"']]);
    const { live } = await world.observe();
    assert.ok(live!.has("row two") && live!.has("object a: one tagged one"));
    assert.equal((await restore({ backup: await backUp(), skipDamaged: true })).outcome, "deployed");
  });

  it("make no backup without a workload of the Plan that has data", async () => {
    world.api.all("deployments").delete("face-runner-etl");
    await assert.rejects(backUp(), /face-runner-etl has data, but its Deployment is gone/);
  });

  it("save the later build's data under that build, with its buckets, and then note that the data is the earlier one's", async () => {
    const workload = "face-control-plane";
    const ledger = ledgerLease(world.api.connect(), { workload, namespace: "", pod: "", placeId: "" });
    const location = { ...dataLocationOf({ containers: [] }), build: "tide", documentsBucket: "documents" } as const;
    const { annotations } = world.api.all("leases").get(workload).metadata;
    Object.assign(annotations, asAnnotations({ keys: [], location }));
    world.stores.buckets.store.add("documents");
    world.stores.put("store", "documents/one", { bytes: Buffer.from("a document"), tag: "" });
    const moveOn = () =>
      ledger.update(({ places }) => ({ places: { ...places, later: { build: "tide" } as never }, current: "later" }));
    const { saved } = await world.command(undefined, (steps) =>
      runRestoreSteps(
        {
          ...steps,
          stopWriters: (onAgreed) => steps.stopWriters(onAgreed).finally(moveOn),
          startWriters: async () => ({ ok: true, stack: "" }),
        },
        { backup: first, save: true, skipDamaged: false },
      ),
    );
    const { manifest } = (await ask({ do: "list" })).backups.find(({ id }) => id === saved)!;
    assert.deepEqual([manifest!.build, bucketsIn(manifest!).includes("documents")], ["tide", true]);
    const { places, current } = (await ledger.read()).ledger;
    assert.deepEqual([Object.keys(places), places[current!]!.build], [[current], undefined]);
  });

  it("make only a checkpoint while the later build has yet to import the database", async () => {
    const keeper = { name: "keeper", env: [{ name: "IMPORT_FROM", value: "face:0" }] };
    world.api.all("deployments").get("face-control-plane").spec.template.spec.initContainers = [keeper];
    const ledger = ledgerLease(world.api.connect(), {
      workload: "face-control-plane",
      namespace: "",
      pod: "",
      placeId: "",
    });
    await ledger.update(({ places, current = "" }) => ({
      places: { [current]: { ...places[current]!, importsFrom: "face:0" } },
      current,
    }));
    await assert.rejects(backUp(), /has not finished its move/);
    assert.equal((await ask({ do: "checkpoint" })).backup.kind, "checkpoint");
  });

  it("note a restoreFrom that is still in the spec as done, and keep the ledger's list of replicas", async () => {
    const keeper = { name: "keeper", env: [{ name: "RESTORE_BUCKET", value: "earlier" }] };
    world.api.all("deployments").get("face-control-plane").spec.template.spec.initContainers = [keeper];
    const replicas = [{ place: "earlier" }];
    const ledger = ledgerLease(world.api.connect(), {
      workload: "face-control-plane",
      namespace: "",
      pod: "",
      placeId: "",
    });
    await ledger.update((before) => ({ ...before, replicas }));
    await world.command(undefined, (steps) =>
      runRestoreSteps(
        { ...steps, startWriters: async () => ({ ok: true, stack: "" }) },
        { backup: first, save: false, skipDamaged: false },
      ),
    );
    const after = (await ledger.read()).ledger;
    assert.deepEqual(
      [after.places[after.current!]!.restore, after.replicas],
      ["earlier at its newest state", replicas],
    );
  });
});
