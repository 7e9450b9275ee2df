// Compiles each WGSL file with Tint, the front end of Chrome's WebGPU, which is stricter than naga. It needs no GPU.
import { readFileSync } from "node:fs";
import { create } from "webgpu";

const gpu = create(["backend=null"]);
const device = await (await gpu.requestAdapter()).requestDevice({ requiredFeatures: ["subgroups"] });
let refused = false;
for (const path of process.argv.slice(2)) {
  device.pushErrorScope("validation");
  device.createShaderModule({ code: readFileSync(path, "utf8") });
  const error = await device.popErrorScope();
  if (error) console.error(`${path}: ${error.message}`);
  refused ||= Boolean(error);
}
process.exit(refused ? 1 : 0);
