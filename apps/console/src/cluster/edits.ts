import { useState } from 'react';
import type { Cluster, ClusterUpdate } from '@ebbtide/sdk/browser';
import { call } from '../session/session';

type Texts = Record<string, string>;

interface Edits {
  /** The cluster as of the last save or the stream, whichever is newer. */
  cluster: Cluster;
  /** The edited fields. Only these are sent, so that concurrent changes to the others are kept. */
  typed: Texts;
  edit: (name: string, text: string) => void;
  save: () => Promise<string>;
}

/** The state of a form that edits a cluster's settings. */
export function useEdits(streamed: Cluster, updateOf: (typed: Texts) => ClusterUpdate): Edits {
  const [typed, setTyped] = useState<Texts>({});
  const [saved, setSaved] = useState(streamed);
  return {
    cluster: (saved.metadata.generation ?? 0) > (streamed.metadata.generation ?? 0) ? saved : streamed,
    typed,
    edit: (name, text) => setTyped({ ...typed, [name]: text }),
    async save() {
      setSaved(await call((client) => client.updateCluster(streamed.metadata.name, updateOf(typed))));
      // What was typed while the request was under way is kept.
      setTyped((now) =>
        Object.fromEntries(Object.entries(now).filter(([name, text]) => text !== typed[name])),
      );
      return 'Saved.';
    },
  };
}
