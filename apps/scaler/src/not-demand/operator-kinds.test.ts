import { describe, expect, it } from '@jest/globals';
import { isUnreconciled, OperatorKinds } from './operator-kinds';

const WIDGETS = 'widgets.example.com';

function setUp() {
  const informer = () => {
    const objects: any[] = [];
    return {
      objects,
      current: true,
      failed: false,
      list: () => objects,
      get: (name: string) => objects.find(({ metadata }) => metadata.name === name),
      onChange: () => undefined,
      onCurrent: () => undefined,
    };
  };
  const [definitions, widgets] = [informer(), informer()];
  const watched = new Set<string>();
  const tenant: any = {
    watch: ({ kind, apiVersion }: any) => (
      watched.add(apiVersion),
      kind === 'Widget' ? widgets : definitions
    ),
    unwatch: ({ apiVersion }: any) => watched.delete(apiVersion),
  };
  const versions = [
    { name: 'v1beta1', served: true, storage: false },
    { name: 'v1', served: true, storage: true },
  ];
  const names = { kind: 'Widget', plural: 'widgets' };
  definitions.objects.push({
    metadata: { name: WIDGETS },
    spec: { group: 'example.com', names, versions },
    status: { conditions: [{ type: 'Established', status: 'True' }] },
  });
  widgets.objects.push(
    { metadata: { namespace: 'a', name: 'new' } },
    { metadata: { namespace: 'a', name: 'done' }, status: { phase: 'Ready' } },
  );
  return { definitions, widgets, watched, kinds: new OperatorKinds(tenant, () => undefined) };
}

describe('a custom resource waits for its operator', () => {
  it.each([
    [undefined, true],
    [{}, true],
    [{ phase: 'Ready' }, false],
    [{ observedGeneration: 1 }, true],
    [{ observedGeneration: 2 }, false],
    [{ conditions: [{ observedGeneration: 1 }] }, true],
    [{ conditions: [{ observedGeneration: 1 }, null, { observedGeneration: 2 }] }, false],
    [{ conditions: 'odd', observedGeneration: 'abc' }, false],
  ])('in its second generation with status %j: %s', (status: any, waits) => {
    expect(isUnreconciled({ metadata: { generation: 2 }, status })).toBe(waits);
  });

  it('while it is being deleted', () => {
    expect(
      isUnreconciled({ metadata: { deletionTimestamp: 'now' }, status: { observedGeneration: 1 } }),
    ).toBe(true);
  });
});

describe('the listed kinds', () => {
  it('cost no watch while there are none', () => {
    const { kinds, watched } = setUp();
    expect(kinds.unreconciled([])).toEqual([]);
    expect(watched.size).toBe(0);
  });

  it('are watched in their stored version, while they are listed and defined', () => {
    const { kinds, watched, definitions } = setUp();
    expect(kinds.unreconciled([WIDGETS, 'absent.example.com'])).toEqual(['Widget a/new']);
    expect(watched).toContain('example.com/v1');
    expect(kinds.unreconciled([])).toEqual([]);
    expect(watched).not.toContain('example.com/v1');
    kinds.unreconciled([WIDGETS]);
    definitions.objects.pop();
    expect(kinds.unreconciled([WIDGETS])).toEqual([]);
    expect(watched).not.toContain('example.com/v1');
  });

  it('are unknown until their definitions and their first list have been read', () => {
    const { kinds, definitions, widgets } = setUp();
    definitions.current = widgets.current = false;
    expect(kinds.unreconciled([WIDGETS])).toBeUndefined();
    definitions.current = true;
    kinds.unreconciled([WIDGETS]);
    expect(kinds.synced).toBe(false);
  });

  it('are not watched before they are served', () => {
    const { kinds, definitions } = setUp();
    definitions.objects[0].status = {};
    expect(kinds.unreconciled([WIDGETS])).toEqual([]);
  });

  it("get their operator a node when they can't be read", () => {
    const { kinds, widgets } = setUp();
    Object.assign(widgets, { current: false, failed: true });
    expect(kinds.unreconciled([WIDGETS])).toEqual(["A Widget that can't be read"]);
    expect(kinds.synced).toBe(true);
  });
});
