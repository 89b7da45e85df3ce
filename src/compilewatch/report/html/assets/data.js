// What the page was written with. The scripts in this folder are joined into one module, in the order of bundle.py.

const index = JSON.parse(document.getElementById("index").textContent);
const positionOfRun = new Map(index.runs.map((run, position) => [run.run_id, position]));
const unpacked = new Map();

function unpackText(name) {
  const binary = atob(document.getElementById(`pack-${name}`).textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

function unpack(name) {
  if (!unpacked.has(name)) unpacked.set(name, unpackText(name).then(JSON.parse));
  return unpacked.get(name);
}
