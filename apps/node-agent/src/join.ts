import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs, within } from '@ebbtide/concurrency';
import { readState, writeState } from '@ebbtide/files';
import { GUEST, type BootInfo } from '@ebbtide/node-bundle';
import { generateKeyPair, publicKeyOf, type KeyPair } from '@ebbtide/pki';
import { GatewayClient, messageOf, type JoinReply } from '@ebbtide/sdk';
import { log } from './log';
import { MirroredFile } from './state-files';
import { readHardware } from './system';
import { workloadToken } from './workload-token';

/** If a gateway replica hangs, another may answer the next attempt. Each waits this much longer, for slow guests. */
const JOIN_LIMIT_MS = 20_000;
const LAST_REPLY = `${GUEST.state}/joined.json`;

/** The key is generated on the guest and stored before use, since a guest can rejoin only with its first key. */
export function nodeKey(): KeyPair {
  const file = new MirroredFile(`${GUEST.state}/node.key`);
  const pairOf = (privateKey: string): KeyPair => ({ privateKey, publicKey: publicKeyOf(privateKey) });
  const stored = file.read(pairOf);
  if (stored) return stored;
  const { privateKey } = generateKeyPair();
  file.write(privateKey);
  return pairOf(privateKey);
}

/**
 * Retries until the guest has joined. If it never does, node-market releases it. A guest that has joined before falls
 * back on its stored certificates, so it can restart while its bidder is down.
 */
export async function join(
  { gateway, ca, claimUid, audience }: BootInfo,
  publicKey: string,
): Promise<JoinReply> {
  for (let failures = 1; ; failures++) {
    try {
      const token = await workloadToken(audience);
      const call = new GatewayClient({ url: gateway, ca, token }).join({
        claimUid,
        publicKey,
        hardware: readHardware(),
      });
      const joined = await within(JOIN_LIMIT_MS * failures, call);
      if (!joined) throw new Error('the gateway did not answer in time');
      writeState(LAST_REPLY, joined);
      return joined;
    } catch (error) {
      const before = lastReply();
      if (before)
        return (log(`Joining failed, so the last certificates are used: ${messageOf(error)}`), before);
      log(`Joining failed and will be retried: ${messageOf(error)}`);
      await sleep(backoffMs(failures, 100, 10_000));
    }
  }
}

/** Undefined also if the file is damaged, since the next join rewrites it. */
function lastReply(): JoinReply | undefined {
  try {
    return readState<JoinReply>(LAST_REPLY);
  } catch {
    return undefined;
  }
}
