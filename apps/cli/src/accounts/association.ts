import { PdsRefusal, PdsSession, type GatewayClient } from '@ebbtide/sdk';
import { progress } from '../output';
import { askFor } from '../prompts';
import { pollFor } from '../waiting';

const LIMIT_MS = 20_000;

interface PlcData {
  alsoKnownAs: string[];
  services: Record<string, { endpoint: string }>;
}

/**
 * Links the account to the operator, so that bidders who trust the operator also serve the account. The account adds
 * the operator to its DID document, and the operator then publishes an endorsement of the account.
 */
export async function associate(gateway: GatewayClient, account: string, timeout: string): Promise<void> {
  const { state, alias = '', operator } = await gateway.associate();
  if (state === 'not-needed') return progress('The operator needs no association.');
  if (state === 'needs-alias') await addAlias(account, alias);
  await pollFor(
    { wait: true, timeout },
    "the operator's endorsement",
    async () => (await gateway.getAssociation()).state === 'associated',
  );
  progress(`You are associated with ${operator ?? 'the operator'}.`);
}

/**
 * Whoever can change a DID document controls the account. So the CLI resolves the PDS itself, and sends the password
 * and the emailed code only there, never to the gateway.
 */
async function addAlias(did: string, alias: string): Promise<void> {
  if (!did.startsWith('did:plc:'))
    throw new Error(`Add ${alias} to alsoKnownAs in your did.json, and run this again.`);
  const directory = process.env['EBB_PLC_URL'] || 'https://plc.directory';
  const data = new URL(`/${did}/data`, directory);
  const { services } = await readPlcData(data);
  const pds = new URL(services['atproto_pds']?.endpoint ?? '');
  if (pds.protocol !== 'https:' && directory.startsWith('https:'))
    throw new Error(`Your PDS, ${pds.origin}, has no TLS.`);

  progress(
    `This adds ${alias} to your DID document. Your PDS, ${pds.origin}, needs your main password, and will email you a code.`,
  );
  const signIn = { identifier: did, password: await askFor("account's password", 'secret') };
  const session = await PdsSession.open(pds.origin, signIn).catch(async (error: unknown) => {
    if (!(error instanceof PdsRefusal && error.error === 'AuthFactorTokenRequired')) throw error;
    const authFactorToken = await askFor('sign-in code that was mailed');
    return PdsSession.open(pds.origin, { ...signIn, authFactorToken });
  });
  try {
    await session.requestCode();
    progress('The code is on its way.');
    const code = await askFor('code');
    // The list is replaced as a whole, and may have changed while the code was awaited.
    await session.setAliases(code, [...(await readPlcData(data)).alsoKnownAs, alias]);
  } finally {
    await session.close();
  }
}

async function readPlcData(url: URL): Promise<PlcData> {
  const response = await fetch(url, { redirect: 'error', signal: AbortSignal.timeout(LIMIT_MS) }).catch(
    (cause: unknown) => {
      throw new Error(`Can't reach ${url.origin}.`, { cause });
    },
  );
  const answer = (await response.json().catch(() => ({}))) as PlcData & { message?: string };
  if (!response.ok) throw new Error(`${url.origin} refused: ${answer.message ?? response.status}`);
  return answer;
}
