import { MANAGED_BY } from "../../model/kube/status.ts";
import { runOperator } from "../runtime/process.ts";
import { addFaceControllers } from "./controllers.ts";

runOperator(MANAGED_BY.operator, addFaceControllers);
