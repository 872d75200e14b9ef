import { useState, type ReactNode } from 'react';
import { SECRET_LIMITS, type FetchClient, type SecretEntry, type SecretVersion } from '@ebbtide/sdk/browser';
import { clock, counted } from '../format';
import { Copy } from '../parts/copy';
import { Confirm } from '../parts/dialog';
import { Badge, Named, Table } from '../parts/layout';
import { Empty, Loaded } from '../parts/notice';
import { useQuery } from '../query';
import { call } from '../session/session';
import { textOf } from './secret-values';

interface Props {
  /** The cluster's name. */
  name: string;
  path: string;
  onChange: () => void;
}

/** The keys of one version of a secret, and its history. */
export function SecretDetail({ name, path, onChange }: Props): ReactNode {
  /** An older version that the user has chosen to see. */
  const [chosen, setChosen] = useState<number>();
  const detail = useQuery(async (client) => {
    const versions = (await client.secretHistory(name, path)).toReversed();
    const shown = versions.find(({ version }) => version === chosen) ?? versions[0];
    const content =
      shown && !shown.deleted ? await client.getSecret(name, { path, version: shown.version }) : undefined;
    return { versions, content };
  }, chosen);

  async function change(write: (client: FetchClient) => Promise<unknown>): Promise<void> {
    await call(write);
    setChosen(undefined);
    detail.again();
    onChange();
  }
  const deleteKey = (key: string): Promise<void> =>
    change((client) => client.deleteSecret(name, { path, keys: [key] }));
  const rollBack = (version: number): Promise<void> =>
    change((client) => client.rollBackSecret(name, { path, version }));

  return (
    <Loaded query={detail}>
      {({ versions, content }) => {
        const isCurrent = content?.version === versions[0]?.version;
        return (
          <>
            {content ? (
              <>
                <h3>
                  Version {content.version}{' '}
                  <small>{isCurrent ? 'is the current one' : 'is an older one'}</small>
                </h3>
                <Keys entries={content.entries} onDelete={isCurrent ? deleteKey : undefined} />
              </>
            ) : (
              <Empty>This secret is deleted.</Empty>
            )}
            <h3>
              History <small>The vault keeps {SECRET_LIMITS.versions} versions.</small>
            </h3>
            <History versions={versions} shown={content?.version} onShow={setChosen} onRollBack={rollBack} />
          </>
        );
      }}
    </Loaded>
  );
}

interface KeysProps {
  entries: SecretEntry[];
  onDelete?: (key: string) => Promise<void>;
}

function Keys({ entries, onDelete }: KeysProps): ReactNode {
  return (
    <Table
      rows={entries.map((entry) => ({ ...entry, text: textOf(entry.base64) }))}
      keyOf={({ key }) => key}
      empty="It has no key."
      columns={{
        Key: ({ key }) => <strong>{key}</strong>,
        Value: ({ text, base64 }) =>
          text ? (
            <pre>{text}</pre>
          ) : (
            <small>
              {base64 ? `Not text: ${counted(atob(base64).length, 'byte')}, copied as base64` : 'Empty'}
            </small>
          ),
        Actions: ({ key, text, base64 }) => (
          <div className="actions">
            <Copy subject={key} text={text ?? base64} />
            {onDelete && (
              <Confirm verb="Delete" subject={key} onConfirm={() => onDelete(key)}>
                {entries.length > 1
                  ? 'A new version is stored without this key. You can roll that back.'
                  : 'It is the only key, so the secret is deleted. You can restore it.'}
              </Confirm>
            )}
          </div>
        ),
      }}
    />
  );
}

interface HistoryProps {
  /** Newest first. */
  versions: SecretVersion[];
  shown: number | undefined;
  onShow: (version: number) => void;
  onRollBack: (version: number) => Promise<void>;
}

function History({ versions, shown, onShow, onRollBack }: HistoryProps): ReactNode {
  const isCurrent = (each: SecretVersion): boolean => each === versions[0] && !each.deleted;
  return (
    <Table
      rows={versions}
      keyOf={({ version }) => String(version)}
      empty="It has no version."
      columns={{
        Version: ({ version, createdAt }) => (
          <Named name={`Version ${version}`} detail={clock(Date.parse(createdAt), true)} />
        ),
        State: (each) =>
          isCurrent(each) ? (
            <Badge tone="good">Current</Badge>
          ) : (
            <Badge tone="calm">{each.deleted ? 'Deleted' : 'Replaced'}</Badge>
          ),
        Actions: (each) => (
          <div className="actions">
            {!each.deleted && (
              <button
                type="button"
                aria-label={`Show version ${each.version}`}
                aria-pressed={each.version === shown}
                onClick={() => onShow(each.version)}
              >
                Show
              </button>
            )}
            {!isCurrent(each) && (
              <Confirm
                verb="Roll back"
                subject={`to version ${each.version}`}
                onConfirm={() => onRollBack(each.version)}
              >
                The secret gets the keys and values of that version again, and loses any other key.
              </Confirm>
            )}
          </div>
        ),
      }}
    />
  );
}
