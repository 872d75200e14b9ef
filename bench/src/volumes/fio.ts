import { shellQuote } from '@ebbtide/processes';
import { asRoot } from '@ebbtide/testbed';

// This machine's fio does every side's I/O, and reaches each mount through /proc/PID/root.

const OVERWRITTEN_BYTES = 8 * 2 ** 20;
const OVERWRITE_SECONDS = 2;
const CACHED_SECONDS = 1;

/** `runtime` is in milliseconds, and includes the syncs. */
type Job = Record<'read' | 'write', { bw_bytes: number; runtime: number; total_ios: number }>;

async function fio(file: string, bytes: number, options: string): Promise<Job> {
  const common = `--name=bench --output-format=json --ioengine=psync --fallocate=none --size=${bytes}`;
  const output = await asRoot(`exec fio ${common} --filename=${shellQuote(file)} ${options}`);
  // Its notes come before the JSON.
  const [job] = (JSON.parse(output.slice(output.indexOf('{'))) as { jobs: Job[] }).jobs;
  if (!job) throw new Error(`fio reported nothing for ${file}.`);
  return job;
}

/** Writes a file of incompressible data, and syncs it. Resolves to bytes a second. */
export async function write(file: string, bytes: number): Promise<number> {
  return (await fio(file, bytes, '--rw=write --bs=1M --refill_buffers --end_fsync=1')).write.bw_bytes;
}

/** Drops a file from the page cache, and reads it. Resolves to bytes a second. */
export async function readCold(file: string, bytes: number): Promise<number> {
  return (await fio(file, bytes, '--rw=read --bs=1M --invalidate=1')).read.bw_bytes;
}

/** Reads a file that is in the page cache, over and over. Resolves to bytes a second. */
export async function readCached(file: string, bytes: number): Promise<number> {
  const options = `--rw=read --bs=1M --invalidate=0 --time_based --runtime=${CACHED_SECONDS}`;
  return (await fio(file, bytes, options)).read.bw_bytes;
}

/** Overwrites the start of a file that is fully written. Resolves to the mean milliseconds of 8 KiB with fdatasync. */
export async function overwrite(file: string): Promise<number> {
  const options = `--rw=randwrite --bs=8k --fdatasync=1 --refill_buffers --time_based --runtime=${OVERWRITE_SECONDS}`;
  const { runtime, total_ios } = (await fio(file, OVERWRITTEN_BYTES, options)).write;
  return runtime / total_ios;
}
