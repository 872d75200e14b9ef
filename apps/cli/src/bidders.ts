import type { BidderReport, VouchReport } from '@ebbtide/sdk';
import { Argument } from 'commander';
import { person } from './accounts/login';
import type { EbbCommand } from './ebb-command';
import { connect } from './gateway';
import { print, printData, progress, withProgress, type Columns, type OutputOptions } from './output';
import { confirm, type YesOptions } from './prompts';

type Change = 'trust' | 'untrust';
type Options = OutputOptions & YesOptions & { force?: boolean };

const COLUMNS: Columns<BidderReport> = {
  BIDDER: ({ did }) => did,
  STATE: ({ state }) => state,
  'FOUND BY': ({ foundBy }) => foundBy.join(','),
  STAYED: ({ record }) => record.stayed,
  FAILED: ({ record }) => record.failed,
  JOINS: ({ record }) => (record.joinSeconds === undefined ? undefined : `${record.joinSeconds}s`),
  WHY: ({ reason }) => reason,
};

export function addBiddersCommand(program: EbbCommand): void {
  program
    .subcommand(
      'bidders',
      'list the bidders that may supply your nodes, or write or remove your vouch for one',
    )
    .usage(['[options]', 'trust HANDLE', 'untrust HANDLE'].join('\n       ebb bidders '))
    .addArgument(new Argument('[change]', 'what to do with a bidder').choices(['trust', 'untrust']))
    .argument('[handle]', "the bidder's handle or DID", person)
    .option('--force', 'also replace or remove a record that is not a plain vouch, such as a denouncement')
    .yesOption()
    .printingAction(async (change: Change | undefined, name: string | undefined, options: Options) => {
      if (change && !name) throw new Error(`Name the bidder: \`ebb bidders ${change} HANDLE\`.`);
      await (change && name ? changeVouch(change, name, options) : list(options));
    });
}

async function list(options: OutputOptions): Promise<void> {
  const bidders = await withProgress('Looking for bidders', (await connect()).listBidders());
  const none = 'No bidder is known. Ask the operator to list one, or run `ebb bidders trust HANDLE`.';
  print(bidders, options, COLUMNS, none);
}

async function changeVouch(change: Change, name: string, options: Options): Promise<void> {
  const gateway = await connect();
  if (change === 'trust')
    await confirm(
      `A bidder can read all that runs on its nodes, and a vouch is public. Trust ${name}?`,
      options,
    );
  const report = await withProgress('Changing your vouch', gateway[`${change}Bidder`](name, options));
  const describe = change === 'trust' ? describeTrust : describeUntrust;
  if (!printData(report, options)) describe(name, report).forEach(progress);
}

export function describeTrust(
  name: string,
  { changed, discarded, report, affectsSignIn }: VouchReport,
): string[] {
  return [
    changed ? `You now vouch for ${name}.` : `You already vouch for ${name}.`,
    discarded && `The vouch replaced ${discarded}.`,
    report?.state === 'trusted' && 'It will be asked to supply your nodes.',
    report && report.state !== 'trusted' && `Its state is ${report.state}: ${report.reason}`,
    !report && 'It is not among your bidders, because only 500 of your vouches are read.',
    affectsSignIn && 'Your vouch also lets that account sign in to this installation.',
  ].filter((line) => typeof line === 'string');
}

export function describeUntrust(
  name: string,
  { changed, discarded, report, affectsSignIn }: VouchReport,
): string[] {
  const isTrusted = report && !['untrusted', 'denied'].includes(report.state);
  return [
    changed
      ? `Removed ${discarded ?? 'your vouch'}. You do not vouch for ${name}.`
      : `You had no vouch for ${name}.`,
    isTrusted
      ? `It is still trusted: ${report.reason}`
      : 'It will not be asked for new nodes. Any nodes that it supplies now keep running.',
    changed && affectsSignIn && 'Your vouches also decide who may sign in to this installation.',
  ].filter((line) => typeof line === 'string');
}
