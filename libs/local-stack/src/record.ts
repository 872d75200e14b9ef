import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { readState, writeState } from '@ebbtide/files';
import { createAuthority, generateKeyPair, type Credential } from '@ebbtide/pki';
import { StackFolder } from './folder';
import { chooseBlock } from './network';

const SECRETS = ['etcd', 'nats', 'pdsJwt', 'pdsAdmin', 'pdsDpop', 'plcRotation', 'accounts'] as const;

export interface LocalAccount {
  did: string;
  appPassword: string;
}

/** The ports, keys and accounts that a stack keeps from one `up` to the next. */
export interface StackRecord {
  block: number;
  /** The CA of the gateway, the hosting API server and its clients. */
  ca: Credential;
  etcdCa: Credential;
  serviceAccountKey: string;
  secrets: Record<(typeof SECRETS)[number], string>;
  /** By name: `local`, `bidder-1`, … */
  accounts: Record<string, LocalAccount>;
  /** The minor versions that it has offered. A record without them is from when 1.34 was the newest. */
  kubernetes?: string[];
}

export function readRecord(folder: StackFolder): StackRecord {
  const record = readState<StackRecord>(folder.record);
  if (!record) throw new Error(`There is no stack in ${folder.path}. \`ebb local up\` makes one.`);
  return record;
}

export async function ensureRecord(folder: StackFolder, kubernetes: string[]): Promise<StackRecord> {
  if (fs.existsSync(folder.record)) {
    const record = readRecord(folder);
    if (record.kubernetes?.join() !== kubernetes.join()) writeState(folder.record, { ...record, kubernetes });
    return { ...record, kubernetes };
  }
  const taken = StackFolder.SUBFOLDERS.find((name) => fs.existsSync(join(folder.path, name)));
  if (taken)
    throw new Error(
      `--dir must be a stack's folder or a new one: ${folder.path} has a ${taken} of its own, and no stack.json.`,
    );
  const secret = (): string => randomBytes(32).toString('hex');
  const rest: Omit<StackRecord, 'block'> = {
    ca: await createAuthority('ebbtide-local'),
    etcdCa: await createAuthority('ebbtide-local-etcd'),
    serviceAccountKey: generateKeyPair().privateKey,
    secrets: Object.fromEntries(SECRETS.map((name) => [name, secret()])) as StackRecord['secrets'],
    accounts: {},
    kubernetes,
  };
  await chooseBlock(folder, (block) => writeState(folder.record, { block, ...rest }));
  return readRecord(folder);
}
