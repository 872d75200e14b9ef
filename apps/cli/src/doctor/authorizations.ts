import type { AccountReport, GatewayClient } from '@ebbtide/sdk';
import { finding, type Finding } from './finding';

const MAX_NAMED = 5;

/** For the operator: the accounts with clusters that can't rent nodes, or soon won't be able to. */
export async function checkAuthorizations(gateway: GatewayClient): Promise<Finding[]> {
  const isAtRisk = ({ used, authorization, authorizationWarning }: AccountReport): boolean =>
    used.clusters > 0 && (authorization === 'Lapsed' || authorizationWarning !== undefined);
  const names = (await gateway.listAccounts())
    .filter(isAtRisk)
    .map(({ handle, account }) => handle ?? account);
  if (names.length === 0) return [finding('Tenants', 'No authorisation has lapsed or is about to end')];
  const more = names.length > MAX_NAMED ? `, and ${names.length - MAX_NAMED} more` : '';
  return [
    finding(
      'Tenants',
      `The authorisations of these accounts have lapsed or are about to end: ${names.slice(0, MAX_NAMED).join(', ')}${more}`,
      'Ask them to run `ebb login`. `ebb account list -o wide` shows when each one ends.',
      'note',
    ),
  ];
}
