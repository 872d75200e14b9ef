import { messageOf, type AccountReport, type GatewayClient } from '@ebbtide/sdk';
import { which } from '@ebbtide/toolchain';
import { codeOf } from '../failure';
import { signedIn } from '../gateway';
import { checkAuthorizations } from './authorizations';
import { checkCertificate } from './certificate';
import { finding, type Finding } from './finding';
import { checkStack } from './stack';
import { checkEtcd, checkKubernetes } from './versions';

const SIGN_IN =
  'Run `ebb login HANDLE --url URL`, or for a local stack `ebb local up` and `eval "$(ebb local env)"`.';
const SERVICE_DOWN = 'A service may be down. Tell the operator, or on a local stack read `ebb local logs`.';

const RENTING: Record<AccountReport['authorization'], string> = {
  Valid: 'Ebbtide is authorised to rent nodes in your name',
  Lapsed: "Ebbtide's authorisation to rent nodes in your name has expired or was revoked",
  Withdrawing: "Ebbtide's authorisation to rent nodes in your name is being withdrawn",
  None: 'Ebbtide is not authorised to rent nodes in your name',
};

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
  const stack = checkStack(url);
  const rest = await gateway.getAccount().then(
    async (account) => [
      finding('Gateway', url),
      ...checkCertificate(account),
      ...checkAccount(account),
      ...(await checkServices(gateway, account, stack.length > 0)),
    ],
    (error: unknown) => [refusal(error)],
  );
  return [...stack, ...rest, kubectl];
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

async function checkServices(
  gateway: GatewayClient,
  { operator }: AccountReport,
  isLocal: boolean,
): Promise<Finding[]> {
  const checks = {
    Association: checkAssociation,
    Bidders: checkBidders,
    Clusters: checkClusters,
    Kubernetes: checkKubernetes,
    ...(operator && { etcd: () => checkEtcd(gateway, isLocal), Tenants: checkAuthorizations }),
  };
  const findings = Object.entries(checks).map(([check, run]) =>
    run(gateway).catch((error: unknown) =>
      codeOf(error) === 'forbidden'
        ? finding(check, messageOf(error), 'To check this too, use the sign-in of an active account.', 'note')
        : finding(check, messageOf(error), SERVICE_DOWN),
    ),
  );
  return (await Promise.all(findings)).flat();
}

function checkAccount({
  account,
  handle,
  state,
  admitted,
  authorization,
  authorizationWarning,
  quotas,
  used,
}: AccountReport): Finding[] {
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
          : 'Sign in again once the account has been deleted.'),
    ),
    ...(admitted === false
      ? [finding('Admission', 'Not admitted', 'Ask the operator for `ebb account admit`.')]
      : []),
    finding(
      'Renting',
      authorizationWarning ?? RENTING[authorization],
      (authorization !== 'Valid' || authorizationWarning !== undefined) && 'Sign in again, with `ebb login`.',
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
  const found = 'Bidders may ignore your account, because they do not know it';
  return [
    finding(
      'Association',
      found,
      'Run `ebb account associate`. A bidder of your own needs no association.',
      'note',
    ),
  ];
}

async function checkBidders(gateway: GatewayClient): Promise<Finding[]> {
  const bidders = await gateway.listBidders();
  const asked = bidders.filter(({ state }) => state === 'trusted' || state === 'excluded').length;
  const advice =
    '`ebb bidders` gives the reason for each. Run `ebb bidders trust HANDLE`, or ask the operator to list one.';
  return [finding('Bidders', `${asked} of ${bidders.length} can be asked for nodes`, asked === 0 && advice)];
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
        ? 'Switch another cluster off, with `ebb cluster down`.'
        : `\`ebb cluster get ${name} --watch\` follows it. If it stays so, tell the operator.`,
    );
  });
  return faults.length > 0 ? faults : [finding('Clusters', `${clusters.length}, and none is failing`)];
}
