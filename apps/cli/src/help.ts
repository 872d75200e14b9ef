import type { Command } from 'commander';
import { paint } from './color';

export const EXIT_CODES = {
  0: 'the command succeeded',
  1: 'the command failed, a wait timed out, a confirmation was declined, or `ebb doctor` found a fault',
  130: 'the command was interrupted by Ctrl-C',
};

/** Examples by command path. A group that is not listed shows the first example of each of its commands. */
const EXAMPLES: Record<string, string[]> = {
  '': [
    'ebb login alice.example.com --url https://ebbtide.example.com',
    'ebb cluster create dev --wait',
    'ebb kubeconfig dev --merge',
    'ebb local demo',
  ],
  'cluster create': [
    'ebb cluster create dev --wait',
    'ebb cluster create ci --hold 0 --max-nodes 2 --sleep-after 1m',
    'ebb cluster create shop --idle-after 15m --max-wakes-per-day 50',
    'ebb cluster create pr-42 --ttl 8h --label env=preview',
  ],
  'cluster set': [
    'ebb cluster set dev --max-nodes 5',
    'ebb cluster set dev --max-price none',
    'ebb cluster set dev --ttl none --protect',
  ],
  'cluster up': ['ebb cluster up dev --wait'],
  'cluster down': ['ebb cluster down dev --wait'],
  'cluster sleep': ['ebb cluster sleep dev --wait'],
  'cluster upgrade': ['ebb cluster upgrade dev --wait'],
  'cluster rotate-ca': ['ebb cluster rotate-ca dev --wait'],
  'cluster backup': ['ebb cluster backup dev -o dev.backup'],
  'cluster backups': ['ebb cluster backups dev'],
  'cluster restore': ['ebb cluster restore copy -f dev.backup --wait'],
  'cluster restore-volume': [
    'ebb cluster restore-volume dev data-db-0 -n shop --stored 20260101T030000000Z-scheduled',
  ],
  'cluster share': ['ebb cluster share dev bob.example.com --role edit'],
  'cluster unshare': ['ebb cluster unshare dev bob.example.com'],
  'cluster list': [
    'ebb cluster list',
    'ebb cluster list --watch -o wide',
    'ebb cluster list --shared',
    'ebb cluster list -l env=preview',
  ],
  'cluster get': [
    'ebb cluster get dev',
    'ebb cluster get dev -o yaml',
    'ebb cluster get dev@alice.example.com --watch',
  ],
  'cluster audit': ['ebb cluster audit dev --tail 20'],
  'cluster delete': [
    'ebb cluster delete dev',
    'ebb cluster delete ci --yes --wait',
    'ebb cluster delete -l env=preview',
  ],
  apply: ['ebb apply -f clusters.yaml --dry-run', 'ebb apply -f clusters/ --wait'],
  kubeconfig: [
    'ebb kubeconfig dev --merge',
    'ebb kubeconfig dev --name ci --role edit --ttl 720h > ci.kubeconfig',
    'ebb kubeconfig list dev',
    'ebb kubeconfig revoke dev ci',
  ],
  nodes: ['ebb nodes dev --watch', 'ebb nodes dev -o wide'],
  logs: ['ebb logs dev', 'ebb logs dev job/backup -n shop', 'ebb logs dev cronjob/nightly --latest'],
  explain: ['ebb explain dev'],
  bidders: ['ebb bidders', 'ebb bidders trust alice.example.com', 'ebb bidders untrust alice.example.com'],
  urls: ['ebb urls dev', 'ebb urls dev -o json'],
  volumes: ['ebb volumes dev', 'ebb volumes dev@alice.example.com -o json'],
  'image load': [
    'ebb image load dev app.tar',
    'docker save app:1 | ebb image load dev -',
    'ebb image load dev oci.tar --name ghcr.io/me/app:1',
  ],
  'image list': ['ebb image list dev'],
  'image delete': ['ebb image delete dev app:1'],
  'secret set': [
    'ebb secret set dev app/db user=app password=-',
    'ebb secret set dev app/env --from-env-file .env',
  ],
  'secret get': ['ebb secret get dev app/db', 'ebb secret get dev app/db password'],
  'secret list': ['ebb secret list dev'],
  'secret delete': ['ebb secret delete dev app/db password', 'ebb secret delete dev app/db --purge'],
  'secret history': ['ebb secret history dev app/db'],
  'secret rollback': ['ebb secret rollback dev app/db'],
  plan: ['ebb plan -f app.yaml', 'ebb plan -f manifests/ --max-nodes 3 -o json'],
  console: ['ebb console', 'ebb console --no-browser'],
  login: [
    'ebb login alice.example.com --url https://ebbtide.example.com',
    'ebb login alice.example.com --no-browser',
  ],
  logout: ['ebb logout'],
  whoami: ['ebb whoami'],
  'installation list': ['ebb installation list'],
  'installation use': ['ebb installation use ebbtide.example.com'],
  'account associate': ['ebb account associate'],
  'account withdraw': ['ebb account withdraw --wait'],
  'account delete': ['ebb account delete --wait'],
  'account list': ['ebb account list'],
  'account admit': ['ebb account admit bob.example.com'],
  'account remove': ['ebb account remove bob.example.com'],
  'account reset-admission': ['ebb account reset-admission bob.example.com'],
  'account suspend': ['ebb account suspend bob.example.com'],
  'account resume': ['ebb account resume bob.example.com'],
  'account quota': [
    'ebb account quota bob.example.com --nodes 50 --clusters none',
    'ebb account quota bob.example.com --volumes 200Gi',
  ],
  usage: ['ebb usage', 'ebb usage --month 2026-01 -o json'],
  'token create': [
    'ebb token create ci --ttl 720h',
    'ebb token create deploy --cluster web --role edit',
    'ebb token create ci --own-clusters --max-ttl 2h',
  ],
  'token list': ['ebb token list'],
  'token revoke': ['ebb token revoke ci'],
  'token sign-in': ['ebb token sign-in alice.example.com < app-password.txt'],
  credential: ['ebb credential dev'],
  'local up': ['ebb local up', 'ebb local up --detach --bidders 2'],
  'local demo': ['ebb local demo --once'],
  'local serve': ['ebb local serve --dir /var/lib/ebbtide'],
  'local down': ['ebb local down'],
  'local backup': ['ebb local backup -o stack.backup'],
  'local restore': ['ebb local restore -f stack.backup --dir restored'],
  'local env': ['eval "$(ebb local env)"'],
  'local ps': ['ebb local ps'],
  'local guests': ['ebb local guests'],
  'local logs': [
    'ebb local logs',
    'ebb local logs gateway scaler --follow',
    'ebb local logs bidder-1 --tail 200',
  ],
  bidder: ['ebb bidder --help', 'ebb bidder setup'],
  doctor: ['ebb doctor', 'ebb doctor machine'],
  completion: [
    'source <(ebb completion bash)',
    'source <(ebb completion zsh)',
    'ebb completion fish > ~/.config/fish/completions/ebb.fish',
  ],
  version: ['ebb version'],
};

/** A command's path, without `ebb`. */
export function pathOf(command: Command): string {
  return command.parent ? `${pathOf(command.parent)} ${command.name()}`.trim() : '';
}

export function examplesOf(command: Command): string[] {
  return EXAMPLES[pathOf(command)] ?? command.commands.flatMap((each) => examplesOf(each).slice(0, 1));
}

export function helpAfter(command: Command): string {
  const section = (title: string, lines: string[]): string =>
    ['', paint('bold', title, process.stdout), ...lines.map((line) => `  ${line}`)].join('\n');
  const codes = Object.entries(EXIT_CODES).map(([code, meaning]) => `${code.padEnd(5)}${meaning}`);
  return (
    section('Examples:', examplesOf(command)) + (command.parent ? '' : `\n${section('Exit codes:', codes)}`)
  );
}
