import { PolicyPack } from "@pulumi/policy";
import { loadSystems } from "../model/systems.ts";
import { buildPolicies } from "./policies.ts";

new PolicyPack("face", { policies: buildPolicies(await loadSystems()) });
