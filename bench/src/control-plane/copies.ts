import type { EtcdAdmin, KeyValue } from '@ebbtide/etcd';
import { etcdAdmin, readRecord } from '@ebbtide/local-stack';
import type { Cluster } from '@ebbtide/sdk';
import { say } from '@ebbtide/toolchain';
import { seconds, sum, timeOf } from '../figures';
import type { Rig } from './rig';

const WRITERS = 4;
const UUID_TAIL = /(?<=[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{7})[0-9a-f]{5}/g;
const GENERATED_HOST = /-[0-9a-f]{24}\b/g;
/** A Route comes after its Cluster, because one without a Cluster is deleted. */
const RECORDS = ['secrets', 'ebbtide.dev/clusters', 'ebbtide.dev/routes'];

/** All have one length, so that one can replace another inside a stored object. The original is number 0. */
export function nameOfCopy(number: number): string {
  return `crowd-${String(number).padStart(5, '0')}`;
}

/**
 * Copies a sleeping cluster inside etcd: its data, its Secrets, its Routes, its Cluster with the status, and its etcd user.
 * The hosting API server and the services learn of each copy by their watches.
 */
export class Copies {
  /** With the original. */
  count = 1;

  private constructor(
    private readonly etcd: EtcdAdmin,
    private readonly original: Cluster,
    private readonly data: KeyValue[],
    private readonly records: KeyValue[],
  ) {}

  static async of(rig: Rig, original: Cluster): Promise<Copies> {
    const { etcd, records } = await Copies.ofRecords(rig, original);
    return new Copies(etcd, original, await read(etcd, prefixOf(original.spec.id)), records);
  }

  /** These copies have no data and no etcd user. They are much quicker to make, and must never be woken. */
  static async ofRecords(rig: Rig, original: Cluster): Promise<Copies> {
    const etcd = await etcdAdmin(readRecord(rig.stack));
    const hosted = await Promise.all(RECORDS.map((kind) => read(etcd, `/hosting/${kind}`)));
    const records = hosted.flat().filter(({ value }) => value.includes(original.spec.id));
    return new Copies(etcd, original, [], records);
  }

  /** Of one copy. */
  get stored(): { keys: number; bytes: number } {
    const all = [...this.data, ...this.records];
    return { keys: all.length, bytes: sum(all.map(({ key, value }) => key.length + value.length)) };
  }

  async growTo(count: number, signal: AbortSignal): Promise<void> {
    const first = this.count;
    if (this.data.length > 0) await this.makeUsers(count, signal);
    const write = async (): Promise<void> => {
      while (this.count < count) {
        signal.throwIfAborted();
        const number = this.count++;
        if (number % 1_000 === 0) say(`Copied ${number} clusters`);
        await this.etcd.data.write(this.entriesOf(number));
      }
    };
    const data = await timeOf(() => Promise.all(Array.from({ length: WRITERS }, write)));
    say(`Copied ${count - first} clusters in ${seconds(data)}`);
  }

  /** What a name of the original, or a stored object, becomes in a copy. Its length stays the same. */
  renamed(text: string, number: number): string {
    return text
      .replace(GENERATED_HOST, `-${'f'.repeat(19)}${String(number).padStart(5, '0')}`)
      .replaceAll(this.original.spec.id, this.idOf(number))
      .replaceAll(this.original.metadata.name, nameOfCopy(number))
      .replace(UUID_TAIL, number.toString(16).padStart(5, '0'));
  }

  /** Before the data, and one at a time: a change to the users makes etcd refuse the calls that are under way. */
  private async makeUsers(count: number, signal: AbortSignal): Promise<void> {
    const ms = await timeOf(async () => {
      for (let number = this.count; number < count; number++) {
        signal.throwIfAborted();
        await this.etcd.confine(`tenant-${this.idOf(number)}`, prefixOf(this.idOf(number)));
      }
    });
    say(`Made ${count - this.count} etcd users in ${seconds(ms)}`);
  }

  private idOf(number: number): string {
    return String(number).padStart(this.original.spec.id.length, '0');
  }

  /** The Cluster comes after its data, as at a restore. */
  private entriesOf(number: number): KeyValue[] {
    const renamed = (bytes: Buffer): Buffer =>
      Buffer.from(this.renamed(bytes.toString('latin1'), number), 'latin1');
    return [
      ...this.data.map(({ key, value }) => ({ key: renamed(key), value })),
      ...this.records.map(({ key, value }) => ({ key: renamed(key), value: renamed(value) })),
    ];
  }
}

function prefixOf(id: string): string {
  return `/tenants/${id}`;
}

async function read(etcd: EtcdAdmin, prefix: string): Promise<KeyValue[]> {
  const entries: KeyValue[] = [];
  // What is leased, such as an Event, is gone after an hour's sleep.
  for await (const entry of etcd.data.read(prefix)) if (!entry.leased) entries.push(entry);
  return entries;
}
