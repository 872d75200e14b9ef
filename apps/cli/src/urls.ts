import type { UrlReport } from '@ebbtide/sdk';
import type { EbbCommand } from './ebb-command';
import { isData, print, type Columns, type OutputOptions } from './output';
import { plain } from './text';

const COLUMNS: Columns<UrlReport> = {
  NAMESPACE: ({ namespace }) => namespace,
  NAME: ({ kind, name }) => `${kind.toLowerCase()}/${name}`,
  PORT: ({ port }) => port,
  URL: ({ url }) => url,
};

export function addUrlsCommand(program: EbbCommand): void {
  program
    .subcommand(
      'urls <name>',
      "list the addresses of a cluster's Ingresses and load balancers, without waking it",
    )
    .gatewayAction(async (gateway, name: string, options: OutputOptions) => {
      const urls = await gateway.listUrls(name);
      print(urls, options, COLUMNS, `Cluster ${name} has no Ingress or load balancer that Ebbtide serves.`);
      if (!isData(options)) process.stdout.write(problemsText(urls));
    });
}

/** Problems are whole sentences, and too long for a column. */
export function problemsText(urls: UrlReport[]): string {
  return urls
    .flatMap(({ url, problems = [] }) =>
      problems.length > 0 ? ['', `Problems of ${url}:`, ...problems.map((problem) => `  ${problem}`)] : [],
    )
    .map((line) => `${plain(line)}\n`)
    .join('');
}
