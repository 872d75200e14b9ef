import {
  ClusterRoleBindings,
  ConfigMaps,
  KubeClient,
  pathOf,
  ServiceAccounts,
} from '@ebbtide/controller-kit';
import { MEBIBYTE } from '@ebbtide/sdk';
import { compare, hardware, milliseconds, printLine, size } from '../figures';
import { startBareRelay } from './bare-relay';
import { directAccess } from './direct-access';
import { peakDuring } from './processes';
import { Reader } from './reader';
import type { Rig } from './rig';
import { inTurns } from './turns';

const GET_TARGET = 1.25;
/** A front that held the large list would pass this by far. */
const PEAK_TARGET = 1.2;
const CLUSTER = 'bench';
const OBJECT_BYTES = MEBIBYTE / 2;
const SMALL_LIST = 30;
const TIMES_LARGER = 10;
const STALL_MS = 1_000;

export async function front(rig: Rig): Promise<boolean> {
  const cluster = await rig.create(CLUSTER, 'never');
  const admin = new KubeClient(await directAccess(rig, cluster));
  const { server, ca } = admin.access;
  const withToken = { server, ca, token: await adminToken(admin) };
  const direct = new Reader(withToken);
  const relay = await startBareRelay(withToken);
  const relayed = new Reader(relay.access);
  const through = new Reader(await rig.access(CLUSTER));
  try {
    const path = pathOf(ServiceAccounts, { namespace: 'default', name: 'default' });
    const turns = { batches: 20, each: 500, signal: rig.signal };
    const times = await inTurns([() => through.read(path), () => direct.read(path)], turns);
    printLine(`\ncontrol-plane:front: against a direct call. Medians and ranges, on ${hardware()}`);
    const fast = compare('small GET', ...times, GET_TARGET, milliseconds);
    const least = await inTurns([() => relayed.read(path), () => direct.read(path)], turns);
    compare('bare relay', ...least, undefined, milliseconds);
    return (await streams(admin, through, rig.pid('gateway'))) && fast;
  } finally {
    await relay.stop();
    for (const client of [admin, direct, through, relayed]) client.close();
  }
}

/** The same kind of credential as the front uses: the token of a ServiceAccount that is cluster-admin. */
async function adminToken(api: KubeClient): Promise<string> {
  const account = { namespace: 'kube-system', name: 'direct' };
  await api.create(ServiceAccounts, { metadata: account });
  await api.create(ClusterRoleBindings, {
    metadata: { name: account.name },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'ServiceAccount', ...account }],
  });
  const path = pathOf(ServiceAccounts, account, 'token');
  return (await api.call<{ status: { token: string } }>('POST', path, { body: { spec: {} } })).status.token;
}

/** One large list against ten small ones: the same bytes, and so the same garbage. The reader stalls at first. */
async function streams(admin: KubeClient, through: Reader, gateway: number): Promise<boolean> {
  const data = { text: 'x'.repeat(OBJECT_BYTES) };
  for (let index = 0; index < SMALL_LIST * TIMES_LARGER; index++) {
    const namespace = index < SMALL_LIST ? 'default' : 'kube-public';
    await admin.create(ConfigMaps, { metadata: { namespace, name: `large-${index}` }, data });
  }
  const peaks = { small: [] as number[], large: [] as number[] };
  const bytes = { small: 0, large: 0 };
  const small = async (): Promise<void> => {
    for (let count = 0; count < TIMES_LARGER; count++)
      bytes.small = await through.read(pathOf(ConfigMaps, { namespace: 'default' }), STALL_MS / TIMES_LARGER);
  };
  const large = async (): Promise<void> => {
    bytes.large = await through.read(pathOf(ConfigMaps, {}), STALL_MS);
  };
  while (peaks.large.length < 3) {
    peaks.small.push(await peakDuring(gateway, small));
    peaks.large.push(await peakDuring(gateway, large));
  }
  printLine(
    `  The gateway's peak resident memory for a list of ${size(bytes.large)}, against ${TIMES_LARGER} of ${size(bytes.small)}:`,
  );
  return compare('large list', peaks.large, peaks.small, PEAK_TARGET, size);
}
