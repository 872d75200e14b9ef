import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { readIfPresent } from '@ebbtide/files';
import { INSTALL_ROOT } from '@ebbtide/local-stack';
import { openImageArchive } from '@ebbtide/oci';
import { run } from '@ebbtide/processes';
import { ensureRegistryTools, say } from '@ebbtide/toolchain';
import { peakDuring } from '../control-plane/processes';
import { Rig } from '../control-plane/rig';
import { compare, hardware, printLine, seconds, size, sum, timeOf, verdictOf } from '../figures';
import { IMAGE, Payload } from './payload';
import { startRegistry, type Registry } from './registry';

const CLUSTER = 'images';
/** In megabytes. The last is the one that changes. */
const LAYERS = [300, 150, 49, 1];
const TIME = { target: 1.5, rounds: 5 };
/** Memory is constant if an image of five times the size needs at most a quarter more. */
const MEMORY = { target: 1.25, smallMegabytes: 100, rounds: 3 };

export function imageLoads(signal: AbortSignal): Promise<boolean> {
  return Rig.with(signal, async (rig) => {
    await rig.create(CLUSTER, '5s');
    const { architecture } = await rig.gateway.listImages(CLUSTER);
    const large = new Payload(join(rig.stack.path, 'large'), architecture);
    for (const [index, megabytes] of LAYERS.entries()) await large.setLayer(index, megabytes);
    const small = new Payload(join(rig.stack.path, 'small'), architecture);
    await small.setLayer(0, MEMORY.smallMegabytes);
    const [docker, oci] = [await large.save(), join(rig.stack.path, 'oci.tar')];
    const { skopeo } = await ensureRegistryTools();
    await run(skopeo, ['copy', `docker-archive:${docker}`, `oci-archive:${oci}:${IMAGE}`], { signal });
    using registry = await startRegistry(rig.stack.path, signal);
    await rig.asleep(CLUSTER);

    printLine(`\nimages: medians and ranges, on ${hardware()}`);
    printLine(`\`ebb image load\` of ${sum(LAYERS)} MB, against \`skopeo copy\` to Debian's registry:`);
    return [
      await compareTimes(rig, registry, 'docker', docker),
      await compareTimes(rig, registry, 'oci', oci),
      await compareMemory(rig, docker, await small.save()),
      await loadChanged(rig, large, docker, architecture),
    ].every(Boolean);
  });
}

/** Each side starts every round with none of the image's layers. */
async function compareTimes(rig: Rig, registry: Registry, format: string, file: string): Promise<boolean> {
  const [ours, baseline]: [number[], number[]] = [[], []];
  for (let round = 0; round <= TIME.rounds; round++) {
    const loaded = await timeOf(() => ebbLoad(rig, file));
    await rig.gateway.deleteImage(CLUSTER, IMAGE);
    const pushed = await timeOf(() => registry.push(`${format}-archive:${file}`));
    registry.empty();
    say(`${round === 0 ? 'Warm-up, not counted' : 'Load'}: ${seconds(loaded)}, baseline ${seconds(pushed)}`);
    if (round === 0) continue;
    ours.push(loaded);
    baseline.push(pushed);
  }
  return compare(format, ours, baseline, TIME.target);
}

async function compareMemory(rig: Rig, large: string, small: string): Promise<boolean> {
  const peaksOf = async (file: string): Promise<number[]> => {
    let [ebb, controlPlane] = [0, 0];
    const gateway = await peakDuring(rig.pid('gateway'), async () => {
      controlPlane = await peakDuring(rig.pid('control-plane'), async () => (ebb = await ebbLoad(rig, file)));
    });
    await rig.gateway.deleteImage(CLUSTER, IMAGE);
    return [ebb, gateway, controlPlane];
  };
  const rounds: Record<'large' | 'small', number[]>[] = [];
  for (let round = 0; round < MEMORY.rounds; round++)
    rounds.push({ small: await peaksOf(small), large: await peaksOf(large) });
  printLine(`Peak resident memory, against a load of ${MEMORY.smallMegabytes} MB:`);
  const peaks = (of: 'large' | 'small', index: number): number[] =>
    rounds.map((round) => round[of][index] ?? NaN);
  return ['ebb', 'gateway', 'control-plane']
    .map((name, index) => compare(name, peaks('large', index), peaks('small', index), MEMORY.target, size))
    .every(Boolean);
}

async function loadChanged(rig: Rig, payload: Payload, file: string, architecture: string): Promise<boolean> {
  await ebbLoad(rig, file);
  const changed = await payload.setLayer(LAYERS.length - 1, LAYERS.at(-1) ?? 1);
  await using source = await openImageArchive(await payload.save(), { architecture });
  const { sent, images } = await rig.gateway.loadImages(CLUSTER, source);
  const needed = [changed, images[0]?.digest, images[0]?.id];
  const met = sent.length === needed.length && sent.every(({ digest }) => needed.includes(digest));
  printLine(
    `With one small layer changed, ${size(sum(sent.map((blob) => blob.size)))} are sent   target only that layer, the manifest and the configuration: ${verdictOf(met)}`,
  );
  return met;
}

/** Runs `ebb image load`, and returns the most resident memory that it was seen to have. */
async function ebbLoad({ session, signal }: Rig, file: string): Promise<number> {
  const env = { ...process.env, EBB_URL: session.url, EBB_TOKEN: session.token, EBB_CA_FILE: session.caFile };
  const args = ['image', 'load', CLUSTER, file];
  const ebb = spawn(join(INSTALL_ROOT, 'bin/ebb'), args, {
    env,
    signal,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let peak = 0;
  const sampling = setInterval(() => {
    const [, kibibytes] = /^VmHWM:\s+(\d+)/m.exec(readIfPresent(`/proc/${ebb.pid ?? 0}/status`) ?? '') ?? [];
    if (kibibytes) peak = Number(kibibytes) * 1_024;
  }, 20);
  const [said] = await Promise.all([
    text(ebb.stderr),
    once(ebb, 'exit').finally(() => clearInterval(sampling)),
  ]);
  if (ebb.exitCode !== 0) throw new Error(`ebb image load failed: ${said}`);
  return peak;
}
