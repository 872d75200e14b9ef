import { useState, type ReactNode } from 'react';
import { Store, useStore } from '../store';
import { faultsOf, type Fault, type FieldWords } from './faults';
import { Notice } from './notice';

/** Counts the actions that the user has started. A notice of success lasts until the next, which may undo it. */
const actions = new Store({ started: 0 });

interface Work {
  busy: boolean;
  outcome: ReactNode;
  faults: Fault[];
  /** Resolves to whether the work succeeded. If the work resolves to a string, that is shown as a notice. */
  run(work: () => Promise<unknown>, fields?: () => FieldWords[]): Promise<boolean>;
  /** Drops the outcome after an edit of this field, except for the faults of other fields. */
  edited(field: string): void;
}

interface State {
  busy?: true;
  good?: { text: string; action: number };
  faults?: Fault[];
}

export function useWork(): Work {
  const [{ busy = false, good, faults = [] }, setState] = useState<State>({});
  const started = useStore(actions, (now) => now.started);
  return {
    busy,
    faults,
    outcome:
      faults.length > 0 ? (
        <Notice tone="bad">{faults.map(({ text }) => text).join(' ')}</Notice>
      ) : (
        good?.action === started && <Notice tone="good">{good.text}</Notice>
      ),
    async run(work, fields = () => []) {
      if (busy) return false;
      setState({ busy: true });
      actions.update({ started: actions.value.started + 1 });
      try {
        const text = await work();
        setState(typeof text === 'string' ? { good: { text, action: actions.value.started } } : {});
        return true;
      } catch (error) {
        setState({ faults: faultsOf(error, fields()) });
        return false;
      }
    },
    edited: (name) =>
      setState((now) => ({
        busy: now.busy,
        faults: now.faults?.filter(({ field }) => field && field !== name),
      })),
  };
}
