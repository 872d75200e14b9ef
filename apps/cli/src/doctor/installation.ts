import { messageOf, type AccountReport, type GatewayClient } from '@ebbtide/sdk';
import { which } from '@ebbtide/toolchain';
import { codeOf } from '../failure';
import { signedIn } from '../gateway';
import { finding, type Finding } from './finding';
import { checkStack } from './stack';

const SIGN_IN =
  'Run `ebb login HANDLE --url URL`, or for a local stack `ebb local up` and `eval "$(ebb local env)"`.';
const SERVICE_DOWN = 'A service may be down. Tell the operator, or on a local stack read `ebb local logs`.';

/** Checks the sign-in, the gateway, the bidders and the clusters, without waking any cluster. */
export async function checkInstallation(): Promise<Finding[]> {
  const hasKubectl = (which('kubectl') ?? which('kubectl.exe')) !== undefined;
  const kubectl = finding(
    'kubectl',
    hasKubectl ? 'On PATH' : 'Not on PATH',
    !hasKubectl && 'Install it to use a cluster. For a local stack, `eval "$(ebb local env)"` adds it.',
    'note',
  );
  const target = await signedIn().catch((error: unknown) => messageOf(error));
  if (typeof target === 'string') return [finding('Sign-in', target, SIGN_IN), kubectl];
  const { gateway, url } = target;
  const rest = await gateway.getAccount().then(
    async (account) => [
      finding('Gateway', url),
      ...checkAccount(account),
      ...(await Promise.all([
        attempt('Association', () => checkAssociation(gateway)),
        attempt('Bidders', () => checkBidders(gateway)),
        attempt('Clusters', () => checkClusters(gateway)),
      ]).then((lists) => lists.flat())),
    ],
    (error: unknown) => [refusal(error)],
  );
  return [...checkStack(url), ...rest, kubectl];
}

function refusal(error: unknown): Finding {
  const found = messageOf(error);
  if (codeOf(error) === 'unauthorized') return finding('Sign-in', found, SIGN_IN);
  if (codeOf(error) === 'forbidden')
    return finding('Sign-in', found, 'Ask the operator to let your account in.');
  return finding(
    'Gateway',
    found,
    /certificate/i.test(found)
      ? "Check the address and this machine's clock. Give a private CA with `ebb login --ca-file`, or in EBB_CA_FILE."
      : 'Check the address and your network. `ebb local up` starts a local stack.',
  );
}

function attempt(check: string, work: () => Promise<Finding[]>): Promise<Finding[]> {
  return work().catch((error: unknown) => [
    codeOf(error) === 'forbidden'
      ? finding(check, messageOf(error), 'To check this too, use the sign-in of an active account.', 'note')
      : finding(check, messageOf(error), SERVICE_DOWN),
  ]);
}

function checkAccount({ account, handle, state, authorization, quotas, used }: AccountReport): Finding[] {
  const full = (['clusters', 'awakeClusters', 'nodes', 'pricePerHour'] as const).filter(
    (name) => used[name] >= (quotas[name] ?? Infinity),
  );
  return [
    finding(
      'Sign-in',
      `${handle ?? account}, ${state}`,
      state !== 'active' &&
        (state === 'suspended'
          ? 'Ask the operator for `ebb account resume`.'
          : 'Sign in again once it is gone.'),
    ),
    finding(
      'Renting',
      `The authorisation to rent in your name is: ${authorization}`,
      authorization !== 'Valid' && 'Sign in again, with `ebb login`.',
    ),
    finding(
      'Quotas',
      full.length > 0 ? `Used up: ${full.join(', ')}` : 'None is used up',
      full.length > 0 && 'Delete or switch off a cluster, or ask the operator for `ebb account quota`.',
      'note',
    ),
  ];
}

async function checkAssociation(gateway: GatewayClient): Promise<Finding[]> {
  const { state } = await gateway.getAssociation();
  if (state === 'not-needed' || state === 'associated') return [];
  return [
    finding(
      'Association',
      'Bidders may ignore your account, because they do not know it',
      'Run `ebb account associate`.',
      'note',
    ),
  ];
}

async function checkBidders(gateway: GatewayClient): Promise<Finding[]> {
  const bidders = await gateway.listBidders();
  const asked = bidders.filter(({ state }) => state === 'trusted' || state === 'excluded').length;
  return [
    finding(
      'Bidders',
      `${asked} of ${bidders.length} can be asked for nodes`,
      asked === 0 &&
        '`ebb bidders` gives the reason for each. Vouch for one, or ask the operator to list one.',
    ),
  ];
}

async function checkClusters(gateway: GatewayClient): Promise<Finding[]> {
  const clusters = await gateway.listClusters();
  const faults = clusters.flatMap(({ metadata: { name }, status }) => {
    const blocked = status.conditions?.find(
      (each) => each.type === 'NodeProvisionBlocked' && each.status === 'True',
    );
    if (blocked)
      return finding(
        'Cluster',
        `${name}: ${blocked.message}`,
        `\`ebb explain ${name}\` says what happens next.`,
      );
    if (status.phase !== 'Unavailable' || status.reason === 'asleep' || status.reason === 'off') return [];
    return finding(
      'Cluster',
      `${name} is Unavailable (${status.reason ?? 'no reason given'}). ${status.message ?? ''}`,
      status.reason === 'quota'
        ? 'Switch another off, with `ebb cluster down`.'
        : `\`ebb cluster get ${name} --watch\` follows it. If it stays so, tell the operator.`,
    );
  });
  return faults.length > 0 ? faults : [finding('Clusters', `${clusters.length}, and none is failing`)];
}
