import { PolicyPack } from "@pulumi/policy";
import { RULES } from "../model/systems.ts";
import { buildPolicies } from "./policies.ts";

new PolicyPack("face", { policies: buildPolicies(RULES) });
