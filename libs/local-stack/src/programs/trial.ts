// The chart's trial market: a PLC and a PDS with a tenant's account and a bidder's. It writes the bidder's
// configuration for the container beside it, and the Secret from which the services read both accounts.
import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { KubeClient, loadKubeconfig, Secrets } from '@ebbtide/controller-kit';
import { readState, writeAtomically, writeState } from '@ebbtide/files';
import { createAccount } from '../atproto-accounts';
import { servePds } from '../atproto/pds';
import { pdsEnvironment, type PdsSecrets } from '../atproto/pds-environment';
import { servePlc } from '../atproto/plc';
import type { LocalAccount } from '../record';

const [data = '', bidderFile = '', kubeconfig = '', namespace, ranges = ''] = process.argv.slice(2);
const PORTS = { plc: 2_582, pds: 2_583, bidder: 8_470 };
const inCluster = (port: number): string => `http://ebbtide-trial.${namespace ?? ''}.svc:${port}`;
const onLoopback = (port: number): string => `http://127.0.0.1:${port}`;

const file = join(data, 'trial.json');
const random = (): string => randomBytes(32).toString('hex');
const record = readState<PdsSecrets & { password: string; tenant?: LocalAccount; bidder?: LocalAccount }>(
  file,
) ?? { pdsJwt: random(), pdsDpop: random(), pdsAdmin: random(), plcRotation: random(), password: random() };
writeState(file, record);
process.on('SIGTERM', () => process.exit(0));

mkdirSync(join(data, 'pds'), { recursive: true });
Object.assign(process.env, pdsEnvironment(PORTS.pds, join(data, 'pds'), onLoopback(PORTS.plc), record));
await servePlc({ host: '0.0.0.0', port: PORTS.plc }, join(data, 'plc.json'));
await servePds('0.0.0.0', inCluster(PORTS.pds));
const tenant = (record.tenant ??= await createAccount(onLoopback(PORTS.pds), 'trial', record.password));
const bidder = (record.bidder ??= await createAccount(onLoopback(PORTS.pds), 'bidder', record.password));
writeState(file, record);

const config = {
  account: bidder,
  serves: [tenant.did],
  servesAgentsOf: [tenant.did],
  url: inCluster(PORTS.bidder),
  plcUrl: inCluster(PORTS.plc),
  allowedRanges: ranges.split(','),
  stateDir: '/var/lib/bidder',
  largestGuest: { cpus: 64, mem: '256G', disk: '500G' },
  driver: 'sandbox',
  sandbox: { cacheDir: '/app/guest-cache' },
};
writeAtomically(bidderFile, JSON.stringify(config));
const stringData = { account: tenant.did, appPassword: tenant.appPassword, bidder: bidder.did };
await new KubeClient(loadKubeconfig(kubeconfig)).apply(
  Secrets,
  { metadata: { namespace, name: 'ebbtide-trial' }, stringData },
  'ebbtide',
);
