import { memo, useState, type CSSProperties, type ReactNode } from 'react';
import { outcomeOfRun, withVisibleControls, type FetchClient, type KeptLog } from '@ebbtide/sdk/browser';
import { bytes, clock, withLocalTimes } from '../format';
import { Badge, Card } from '../parts/layout';
import { Empty, Loaded } from '../parts/notice';
import { useQuery } from '../query';
import { linkTo } from '../route';
import { saveFile } from '../save-file';
import { blocksOf, type Block } from './log-blocks';
import { useRefreshes } from '../refreshes';

/** How close to its end, in pixels, the view still follows the output. */
const END_MARGIN = 8;

export function RunState({ of: { state, reason, exitCode } }: { of: KeptLog }): ReactNode {
  const name = withVisibleControls(reason ?? state);
  if (state === 'Running') return <Badge tone="good">{name}</Badge>;
  if (state !== 'Terminated') return <Badge tone={state === 'Waiting' ? 'busy' : 'calm'}>{name}</Badge>;
  return exitCode ? (
    <Badge tone="bad">{`${name}, exit ${exitCode}`}</Badge>
  ) : (
    <Badge tone="calm">{name}</Badge>
  );
}

interface Props {
  address: string;
  namespace: string;
  pod: string;
  id: string;
}

export function LogView({ address, namespace, pod, id }: Props): ReactNode {
  const found = useQuery(async (client) => {
    const runs = await client.listLogs(address, { namespace, workload: pod });
    return runs.find((run) => run.id === id) ?? null;
  }, useRefreshes(3_000));
  const run = found.value;
  return (
    <Card
      title={run ? `${run.namespace}/${run.pod}` : 'Kept log'}
      aside={<a href={linkTo('clusters', address, 'logs')}>All kept logs</a>}
    >
      <Loaded query={found}>
        {() => (run ? <Run address={address} run={run} /> : <Empty>This log is no longer kept.</Empty>)}
      </Loaded>
    </Card>
  );
}

interface Output {
  /** The run as it was listed just before the output was read. */
  run: KeptLog;
  file: Blob;
  blocks: Block[];
}

async function readOutput(client: FetchClient, address: string, run: KeptLog): Promise<Output> {
  const chunks: BlobPart[] = [];
  for await (const chunk of client.readLog(address, run.id)) chunks.push(chunk.slice());
  const file = new Blob(chunks);
  return { run, file, blocks: blocksOf(withVisibleControls(await file.text())) };
}

function Run({ address, run }: { address: string; run: KeptLog }): ReactNode {
  /** While the user reads further up, the text is held as it was at this change, so that it does not move. */
  const [heldAt, setHeldAt] = useState<string>();
  const output = useQuery((client) => readOutput(client, address, run), heldAt ?? run.updatedAt);
  const { container, restart, node, startedAt } = run;
  const { value } = output;
  return (
    <>
      <div className="bar">
        <div className="titled">
          <RunState of={run} />
          <span className="muted">
            Container {container}
            {restart > 0 && `, restart ${restart}`}, on {node}
            {startedAt && `, started ${clock(Date.parse(startedAt), true)}`}
          </span>
        </div>
        {value && value.file.size > 0 && (
          <button type="button" onClick={() => saveFile(`${run.pod}-${container}.log`, value.file)}>
            Download
          </button>
        )}
      </div>
      <Loaded query={output}>
        {({ run: { truncated }, file, blocks }) => (
          <>
            {truncated && <small>Only the last {bytes(file.size)} of its output are kept.</small>}
            {blocks.length === 0 ? (
              <Empty>No output is kept.</Empty>
            ) : (
              <div
                className="log"
                role="region"
                aria-label="Output"
                tabIndex={0}
                onScroll={({ currentTarget: { scrollTop } }) =>
                  setHeldAt((before) => (scrollTop > -END_MARGIN ? undefined : (before ?? run.updatedAt)))
                }
              >
                <Text blocks={blocks} />
              </div>
            )}
          </>
        )}
      </Loaded>
      <p>
        {withLocalTimes(withVisibleControls(outcomeOfRun(run)))}
        {heldAt !== undefined && heldAt !== run.updatedAt && ' Scroll to the end for its newest output.'}
      </p>
    </>
  );
}

/** Only the blocks near the screen are laid out. The browser can still search and select all of them. */
const Text = memo(function Text({ blocks }: { blocks: Block[] }): ReactNode {
  return (
    <pre>
      {blocks.map(({ text, rows }, index) => (
        <span key={index} style={{ '--rows': rows } as CSSProperties}>
          {text}
        </span>
      ))}
    </pre>
  );
});
