import {
  createContext,
  use,
  useId,
  useRef,
  type ComponentProps,
  type ReactNode,
  type SyntheticEvent,
} from 'react';
import { useLeaveGuard } from '../route';
import type { Fault, FieldWords } from './faults';
import { useWork } from './work';

export { useWork };

type Values = Record<string, string>;

const Faults = createContext<Fault[]>([]);

interface FormProps {
  action: string;
  /** It may resolve to a notice. If it throws, the fields that the error names are marked: see `faultsOf`. */
  onSubmit: (values: Values) => Promise<unknown>;
  /** Resets the form after a success, but never after a failure. */
  clears?: boolean;
  /** The form's owner keeps what is typed, so leaving the page needs no confirmation. */
  keepsDraft?: boolean;
  stacked?: boolean;
  danger?: boolean;
  children?: ReactNode;
}

export function Form({
  action,
  onSubmit,
  clears,
  keepsDraft,
  stacked,
  danger,
  children,
}: FormProps): ReactNode {
  const work = useWork();
  const edits = useRef<{ before?: string; after?: string }>({});
  const isEdited = ({ before, after } = edits.current): boolean => after !== undefined && after !== before;
  useLeaveGuard(() => !keepsDraft && !work.busy && isEdited());

  async function submit(event: SyntheticEvent<HTMLFormElement>): Promise<void> {
    event.preventDefault();
    const form = event.currentTarget;
    const isDone = await work.run(
      () => onSubmit(valuesOf(form)),
      () => wordsOf(form),
    );
    if (!isDone) return;
    if (clears) form.reset();
    edits.current = { before: JSON.stringify(valuesOf(form)) };
  }

  return (
    <form
      className={stacked ? 'stacked' : 'inline'}
      onSubmit={(event) => void submit(event)}
      onFocus={({ currentTarget }) => {
        if (!isEdited()) edits.current = { before: JSON.stringify(valuesOf(currentTarget)) };
      }}
      onChange={({ currentTarget, target }) => {
        edits.current.after = JSON.stringify(valuesOf(currentTarget));
        work.edited(target.getAttribute('name') ?? '');
      }}
    >
      <Faults value={work.faults}>{children}</Faults>
      {/* Not `disabled`, which would lose the keyboard focus. */}
      <button className={danger ? 'danger' : 'primary'} aria-disabled={work.busy}>
        {action}
      </button>
      {work.outcome}
    </form>
  );
}

/** A line is trimmed, and a text area is taken as it is. */
function valuesOf(form: HTMLFormElement): Values {
  const entries = [...new FormData(form)].map(([name, value]) => [
    name,
    form.elements.namedItem(name) instanceof HTMLTextAreaElement ? String(value) : String(value).trim(),
  ]);
  return Object.fromEntries(entries) as Values;
}

function wordsOf(form: HTMLFormElement): FieldWords[] {
  return [...form.querySelectorAll<HTMLInputElement>('[name]')].map(({ name, labels, dataset }) => ({
    name,
    label: labels?.[0]?.textContent ?? name,
    sentAs: dataset['sentAs'] ?? name,
  }));
}

interface Labelled {
  name: string;
  label: string;
  hint?: ReactNode;
  /** The field's name in the request, if that is not `name`. The API's errors use it. */
  sentAs?: string;
}

const VERBATIM = { spellCheck: false, autoCapitalize: 'none', autoComplete: 'off' };

function Labelling({
  of: { name, label, hint, sentAs },
  children,
}: {
  of: Labelled;
  children: (attributes: object) => ReactNode;
}): ReactNode {
  const id = useId();
  const fault = use(Faults).find(({ field }) => field === name);
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({
        id,
        name,
        'data-sent-as': sentAs,
        'aria-invalid': fault && true,
        'aria-description': fault?.text,
        'aria-describedby': hint && !fault ? `${id}-hint` : undefined,
      })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Field({
  name,
  label,
  hint,
  sentAs,
  ...input
}: Labelled & ComponentProps<'input'>): ReactNode {
  return (
    <Labelling of={{ name, label, hint, sentAs }}>
      {(own) => <input {...VERBATIM} {...own} {...input} />}
    </Labelling>
  );
}

export function TextField({
  name,
  label,
  hint,
  sentAs,
  ...area
}: Labelled & ComponentProps<'textarea'>): ReactNode {
  return (
    <Labelling of={{ name, label, hint, sentAs }}>
      {(own) => <textarea {...VERBATIM} {...own} {...area} />}
    </Labelling>
  );
}

type ChoiceProps = Labelled & ComponentProps<'select'> & { among: readonly string[] };

export function Choice({ name, label, hint, sentAs, among, ...select }: ChoiceProps): ReactNode {
  return (
    <Labelling of={{ name, label, hint, sentAs }}>
      {(own) => (
        <select {...own} {...select}>
          {among.map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
      )}
    </Labelling>
  );
}
