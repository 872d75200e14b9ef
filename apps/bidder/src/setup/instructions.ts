import { basename, dirname } from 'node:path';
import { SETUP_DEFAULTS } from '../command-line';
import type { Config } from '../config';

export interface Outcome {
  config: Pick<Config, 'account' | 'serves' | 'servesAgentsOf' | 'url'>;
  paths: { config: string; unit: string };
  hasSystemd: boolean;
  nameOf: (did: string) => string;
}

const MAX_NAMED = 5;

/** What the provider and the tenants must do after setup. */
export function instructionsFor({ config, paths, hasSystemd, nameOf }: Outcome): string {
  const { account, serves, servesAgentsOf = [], url } = config;
  const unit = basename(paths.unit);
  const enabled = dirname(paths.unit) === dirname(SETUP_DEFAULTS.unit) ? unit : shellWord(paths.unit);
  const names = (dids: string[]): string =>
    dids.slice(0, MAX_NAMED).map(nameOf).join(', ') +
    (dids.length > MAX_NAMED ? ` and ${dids.length - MAX_NAMED} more` : '');
  const start = hasSystemd
    ? `Start the bidder, now and at every boot:\n\n  sudo systemctl daemon-reload\n  sudo systemctl enable ${enabled}\n  sudo systemctl restart ${unit}`
    : `Start the bidder:\n\n  sudo ebb bidder --config ${shellWord(paths.config)}`;
  return [
    start,
    url === undefined
      ? 'It needs no public address and no open port, because it deals with tenants through their records.'
      : `Tenants' installations must be able to reach it at ${url}.`,
    `To rent from it, ${serves.length > 1 ? 'each of ' : ''}${names(serves)} must sign in with \`ebb login\`, and run:\n\n  ebb bidders trust ${nameOf(account.did)}`,
    'That is all: an account that this bidder lists needs no `ebb account associate`.',
    ...(servesAgentsOf.length > 0
      ? [
          `The tenants of ${names(servesAgentsOf)} must run \`ebb account associate\`. They must also trust the bidder, unless their operator adds ${account.did} to EBBTIDE_MARKET_BIDDER_DIDS.`,
        ]
      : []),
  ].join('\n\n');
}

function shellWord(word: string): string {
  return /^[\w/.=:@+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
