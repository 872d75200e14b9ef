import { withinReserve } from '@ebbtide/archive';
import { blockEntry, contentOf, spool, unpack, type Entry } from '@ebbtide/backup';
import type { KeyValue } from '@ebbtide/etcd';
import { Hosting } from '@ebbtide/hosting';
import { keysFingerprint, keysSecret, tokenVerifiersOf } from '@ebbtide/keys';
import {
  Bus,
  EbbtideError,
  isDeleting,
  refOf,
  versionOf,
  splitOwnerSettings,
  type Cluster,
  type Volume,
} from '@ebbtide/sdk';
import { ClusterSnapshots, describeVolume, type VolumeSnapshot } from '@ebbtide/volumes';
import { Injectable } from '@nestjs/common';
import { prefixOf, SharedEtcd } from '../etcd/shared-etcd';
import { ControlPlaneSettings } from '../settings';
import { VolumeServers } from '../volumes/volume-servers';
import { MAX_TOKEN_VERIFIERS, packCluster } from './contents';
import { isPortable } from './portable';
import { newSecretboxKey, reencrypted } from './reencryption';
import { untilAborted } from './stalls';
import { readSecrets } from './vault-secrets';
import { volumeEntry } from './volume-entries';

/** A cluster's data at one instant. Its volume servers keep running until this is disposed of. */
export interface ClusterSnapshot extends AsyncDisposable {
  /** The backup's entries before the volume blocks. They come from a temporary file, so a slow reader can't stall etcd. */
  head(): AsyncIterable<Entry>;
  /** Oldest first. */
  volumes: VolumeSnapshot[];
}

/** The entries of a self-contained backup, which includes its volumes' blocks. */
export async function* entriesOf(snapshot: ClusterSnapshot): AsyncGenerator<Entry> {
  yield* snapshot.head();
  for (const { volume, image } of snapshot.volumes)
    for await (const { index, data } of image?.blocks() ?? [])
      yield blockEntry(volume.spec.handle, index, data);
}

/** Reads a cluster directly from etcd, the vault and its volume servers, so its control plane need not be running. */
@Injectable()
export class Snapshots {
  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly hosting: Hosting,
    private readonly servers: VolumeServers,
    private readonly etcd: SharedEtcd,
    private readonly bus: Bus,
  ) {}

  async of(cluster: Cluster, signal?: AbortSignal): Promise<ClusterSnapshot> {
    const { spec, status } = cluster;
    const { api, clock } = this.hosting;
    if (isDeleting(cluster)) throw refusal(cluster, 'is being deleted');
    if (spec.restoring) throw refusal(cluster, 'is being restored');
    const keys = await keysSecret(refOf(cluster)).read(api);
    if (!keys) throw refusal(cluster, 'has no keys: it has never started, or they are lost');
    // With the wrong encryption key, the Secrets in the backup could never be decrypted.
    if (!(await this.etcd.belongsTo(spec, keysFingerprint(keys))))
      throw refusal(cluster, 'has keys that do not match its stored data');
    const secretboxKey = newSecretboxKey();
    const tokenVerifiers = tokenVerifiersOf(keys).slice(0, MAX_TOKEN_VERIFIERS);
    // Record the new version once its API server has started, since it may have written data that the old can't read.
    const version = status.upgrade?.step === 'Starting' ? status.upgrade.to : versionOf(cluster);
    const [chosen, { scaling }] = splitOwnerSettings(spec);
    const settings = { version, ...chosen, ...scaling };
    const manifest = { settings, network: spec.network, keys: { secretboxKey, tokenVerifiers } };

    await using held = new AsyncDisposableStack();
    // Fail if a volume's data is missing, so that an incomplete backup never displaces a complete one.
    const onMissing = (volume: Volume): never => {
      throw refusal(cluster, `lacks the data of ${describeVolume(volume)}. Restore or delete that volume`);
    };
    const context = await this.servers.clients.context();
    const images = held.use(new ClusterSnapshots(api, context, clock, refOf(cluster), onMissing));
    const history = await this.etcd.history(spec);
    let revision: string | undefined;
    const volumes = await images.take(async () => (revision = await history.revision()), signal);
    volumes.sort((a, b) => createdAt(a) - createdAt(b));
    const data = this.read(cluster, revision, { from: keys.secretboxKey, to: secretboxKey });
    const packed = packCluster(manifest, data, readSecrets(this.bus, cluster), volumes.map(volumeEntry));
    const { stateDir, diskReserve } = this.settings;
    const guarded = withinReserve(untilAborted(packed, signal), stateDir, diskReserve);
    const file = held.use(await spool(stateDir, guarded));
    const kept = held.move();
    return {
      head: () => unpack('cluster', contentOf(file)),
      volumes,
      [Symbol.asyncDispose]: () => kept.disposeAsync(),
    };
  }

  private async *read(
    cluster: Cluster,
    revision: string | undefined,
    secretbox: { from: string; to: string },
  ): AsyncGenerator<KeyValue> {
    const prefix = prefixOf(cluster.spec.id);
    let isEmpty = true;
    for await (const { key, value, leased } of (await this.etcd.data(cluster.spec)).read(prefix, revision)) {
      const pair = { key: key.subarray(prefix.length + 1), value };
      if (leased || !isPortable(pair)) continue;
      isEmpty = false;
      yield { ...pair, value: reencrypted(value, secretbox.from, secretbox.to) };
    }
    // Fail, so that an empty backup never displaces a good one.
    if (isEmpty) throw refusal(cluster, 'has no data');
  }
}

function createdAt({ volume }: VolumeSnapshot): number {
  return Date.parse(volume.metadata.creationTimestamp);
}

function refusal({ metadata }: Cluster, why: string): EbbtideError {
  return new EbbtideError('conflict', `Cluster ${metadata.name} can't be backed up, because it ${why}.`);
}
