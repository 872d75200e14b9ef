import { useId, useState, type ComponentProps, type ReactNode } from 'react';
import { messageOf } from '@ebbtide/sdk/browser';
import { Notice } from './notice';

interface Work {
  busy: boolean;
  outcome: ReactNode;
  /** Resolves to whether the work succeeded. If the work resolves to a string, that is shown as a notice. */
  run(work: () => Promise<unknown>): Promise<boolean>;
}

export function useWork(): Work {
  const [state, setState] = useState<{ busy?: true; good?: string; bad?: string }>({});
  const { busy = false, good, bad } = state;
  return {
    busy,
    outcome: bad ? <Notice tone="bad">{bad}</Notice> : good && <Notice tone="good">{good}</Notice>,
    async run(work) {
      if (busy) return false;
      setState({ busy: true });
      return work().then(
        (said) => (setState(typeof said === 'string' ? { good: said } : {}), true),
        (error: unknown) => (setState({ bad: messageOf(error) }), false),
      );
    },
  };
}

interface FormProps {
  action: string;
  onSubmit: (values: Record<string, string>) => Promise<unknown>;
  /** Resets the form after a success, but never after a failure. */
  clears?: boolean;
  stacked?: boolean;
  danger?: boolean;
  children?: ReactNode;
}

export function Form({ action, onSubmit, clears, stacked, danger, children }: FormProps): ReactNode {
  const work = useWork();
  return (
    <form
      className={stacked ? 'stacked' : 'inline'}
      onSubmit={(event) => {
        event.preventDefault();
        const form = event.currentTarget;
        const isText = (name: string): boolean =>
          form.elements.namedItem(name) instanceof HTMLTextAreaElement;
        const entries = [...new FormData(form)].map(([name, value]) => [
          name,
          isText(name) ? String(value) : String(value).trim(),
        ]);
        void work
          .run(() => onSubmit(Object.fromEntries(entries) as Record<string, string>))
          .then((isDone) => isDone && clears && form.reset());
      }}
    >
      {children}
      {/* Not `disabled`, which would lose the keyboard focus. */}
      <button className={danger ? 'danger' : 'primary'} aria-disabled={work.busy}>
        {action}
      </button>
      {work.outcome}
    </form>
  );
}

interface Labelled {
  name: string;
  label: string;
  hint?: string;
}

const VERBATIM = { spellCheck: false, autoCapitalize: 'none', autoComplete: 'off' };

function Labelling({
  label,
  hint,
  children,
}: Omit<Labelled, 'name'> & { children: (ids: object) => ReactNode }): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, 'aria-describedby': hint && `${id}-hint` })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Field({ label, hint, ...input }: Labelled & ComponentProps<'input'>): ReactNode {
  return (
    <Labelling label={label} hint={hint}>
      {(ids) => <input {...VERBATIM} {...ids} {...input} />}
    </Labelling>
  );
}

export function TextField({ label, hint, ...area }: Labelled & ComponentProps<'textarea'>): ReactNode {
  return (
    <Labelling label={label} hint={hint}>
      {(ids) => <textarea {...VERBATIM} {...ids} {...area} />}
    </Labelling>
  );
}

export function Choice({ name, label, among }: Labelled & { among: readonly string[] }): ReactNode {
  return (
    <Labelling label={label}>
      {(ids) => (
        <select name={name} {...ids}>
          {among.map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
      )}
    </Labelling>
  );
}
