// A cluster's backup holds, in this order: a manifest in the section `cluster`, its etcd keys (sorted) in the section
// `data`, its vault secrets, and its volumes.
import { createPublicKey } from 'node:crypto';
import {
  CHUNKS_FOLDER,
  damaged,
  pack,
  unknownSection,
  unpack,
  VOLUME_SECTIONS,
  type Bytes,
  type Entry,
} from '@ebbtide/backup';
import type { KeyValue } from '@ebbtide/etcd';
import {
  DURABLE,
  EbbtideError,
  Is,
  IsLike,
  IsNested,
  Optional,
  parsePayload,
  SECRET_LIMITS,
  type ClusterNetwork,
  type SecretWrite,
} from '@ebbtide/sdk';
import { faultOfRange } from '@ebbtide/settings';
import { isPortable } from './portable';
import { reencrypted } from './reencryption';
import { SECRET_SECTION, secretIn } from './vault-secrets';
import { volumeIn, type BackedUpVolume } from './volume-entries';

const NEEDS_CHUNKS = `This stored backup has its volumes' data in the folder ${CHUNKS_FOLDER}, which must lie beside the file.`;
const MAX_MANIFEST_BYTES = 65_536;
/** etcd's limit for one request, minus room for the cluster's key prefix. */
const MAX_OBJECT_BYTES = 1.5 * 2 ** 20 - 64;

/** The least that an object counts against the size limit, since even a tiny key costs etcd disk and memory. */
export const MIN_OBJECT_BYTES = 256;

export const MAX_TOKEN_VERIFIERS = 8;

/** The keys that a backup contains. None of them is a private key of a control plane. */
class BackupKeys {
  /** A key that is generated for this backup, and that encrypts the Secrets in it. */
  @IsLike(/^[A-Za-z0-9+/]{43}=$/, '32 bytes in base64') secretboxKey!: string;
  /** The public keys that verify the tokens in the backup's `service-account-token` Secrets. */
  @Is(
    `a list of at most ${MAX_TOKEN_VERIFIERS} P-256 public keys`,
    (value) => Array.isArray(value) && value.length <= MAX_TOKEN_VERIFIERS && value.every(isVerifier),
  )
  tokenVerifiers!: string[];
}

function IsRange(use: keyof ClusterNetwork): PropertyDecorator {
  return Is(`a range for ${use}`, (value) => typeof value === 'string' && !faultOfRange(use, value));
}

class BackupNetwork implements ClusterNetwork {
  @IsRange('pods') pods!: string;
  @IsRange('services') services!: string;
  @IsRange('nodes') nodes!: string;
}

export class Manifest {
  /** The cluster's settings: a `CreateClusterRequest` without the name. */
  @Is('an object', (value) => typeof value === 'object' && value !== null) settings!: object;
  /** The cluster's ranges, if its Cluster named them. */
  @Optional() @IsNested(BackupNetwork) network?: ClusterNetwork;
  @IsNested(BackupKeys) keys!: BackupKeys;
}

/** `data` must be sorted by key, and its keys must not include the cluster's etcd prefix. */
export function packCluster(
  manifest: Manifest,
  data: AsyncIterable<KeyValue> | Iterable<KeyValue>,
  ...more: (AsyncIterable<Entry> | Entry[])[]
): Bytes {
  async function* entries(): AsyncGenerator<Entry> {
    yield { section: 'cluster', name: Buffer.alloc(0), value: Buffer.from(JSON.stringify(manifest)) };
    for await (const { key, value } of data) yield { section: 'data', name: key, value };
    for (const others of more) yield* others;
  }
  return pack('cluster', entries());
}

/** Validates an untrusted backup, from which the volumes' blocks were removed. Throws unless all of it can be restored. */
export async function inspectCluster(
  packed: Bytes,
  maxBytes: number,
): Promise<Manifest & { bytes: number; volumes: BackedUpVolume[] }> {
  let manifest: Manifest | undefined;
  let previous: Buffer = Buffer.alloc(0);
  let bytes = 0;
  let secrets = 0;
  const volumes: BackedUpVolume[] = [];
  for await (const entry of unpack('cluster', packed)) {
    const { section, name, value } = entry;
    if (section === 'cluster') {
      if (manifest) throw damaged('it describes two clusters');
      manifest = parseManifest(value);
    } else if (section === 'data') {
      if (name.compare(previous) <= 0) throw damaged('its keys are not in order');
      if (name.length + value.length > MAX_OBJECT_BYTES)
        throw damaged('an object is larger than etcd allows');
      previous = name;
      bytes += Math.max(MIN_OBJECT_BYTES, name.length + value.length);
      if (bytes > maxBytes) throw tooLarge(maxBytes);
    } else if (section === SECRET_SECTION) {
      secretIn(entry);
      if (++secrets > SECRET_LIMITS.paths) throw damaged(`it has more than ${SECRET_LIMITS.paths} secrets`);
    } else if (section === VOLUME_SECTIONS.volume) {
      const volume = volumeIn(entry);
      if (volumes.some(({ handle }) => handle === volume.handle))
        throw damaged('it describes a volume twice');
      if (volumes.push(volume) > DURABLE.perCluster)
        throw damaged(`it has more than ${DURABLE.perCluster} volumes`);
    } else
      throw section === VOLUME_SECTIONS.chunkKey
        ? new EbbtideError('invalid', NEEDS_CHUNKS)
        : unknownSection();
  }
  if (!manifest) throw damaged('it describes no cluster');
  return { ...manifest, bytes, volumes };
}

/** The etcd keys and values to write for a backup that `inspectCluster` has accepted. */
export async function* dataOf(
  packed: Bytes,
  prefix: string,
  secretbox: { from: string; to: string },
): AsyncGenerator<KeyValue> {
  const start = Buffer.from(`${prefix}/`);
  for await (const { section, name, value } of unpack('cluster', packed)) {
    if (section === 'data' && isPortable({ key: name, value }))
      yield { key: Buffer.concat([start, name]), value: reencrypted(value, secretbox.from, secretbox.to) };
  }
}

export async function* secretsOf(packed: Bytes): AsyncGenerator<SecretWrite> {
  for await (const entry of unpack('cluster', packed))
    if (entry.section === SECRET_SECTION) yield secretIn(entry);
}

export function tooLarge(maxBytes: number): EbbtideError {
  return new EbbtideError(
    'too-large',
    `The backup holds more than the ${maxBytes} bytes that this installation restores.`,
  );
}

function parseManifest(text: Buffer): Manifest {
  if (text.length > MAX_MANIFEST_BYTES) throw damaged("the cluster's description is too long");
  try {
    return parsePayload(Manifest, JSON.parse(text.toString()));
  } catch (error) {
    // The JSON parser's message is not shown, because it would quote the manifest, which holds keys.
    throw damaged(
      error instanceof EbbtideError ? error.message.slice(0, -1) : "the cluster's description is not JSON",
    );
  }
}

/** The value is copied into the API server's key file, so it must be exactly one PEM public key. */
function isVerifier(value: unknown): boolean {
  try {
    const key = createPublicKey(String(value));
    return (
      key.asymmetricKeyDetails?.namedCurve === 'prime256v1' &&
      key.export({ type: 'spki', format: 'pem' }) === value
    );
  } catch {
    return false;
  }
}
