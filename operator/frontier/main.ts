import { OPERATOR_NAME } from "../../model/frontier/contract.ts";
import { runOperator } from "../runtime/process.ts";
import { addFrontierController } from "./controller.ts";

runOperator(OPERATOR_NAME, addFrontierController);
