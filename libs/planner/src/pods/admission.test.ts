import { expect, it } from '@jest/globals';
import { withDefaults } from './admission';
import { requestsOf } from './requests';

const cpu = (cpu: string) => ({ cpu });

it.each<[string, object, object, number]>([
  ['the default request', { defaultRequest: cpu('1'), default: cpu('2') }, {}, 1_000],
  ['the default limit, lacking that', { default: cpu('2'), max: cpu('3') }, {}, 2_000],
  ['the maximum, lacking that', { max: cpu('3'), min: cpu('1') }, {}, 3_000],
  ['the minimum, lacking that', { min: cpu('1') }, {}, 1_000],
  ['its own limit before a default', { defaultRequest: cpu('1') }, { limits: cpu('4') }, 4_000],
  ['its own request before all', { defaultRequest: cpu('1') }, { requests: cpu('5m') }, 5],
  ['nothing from a range for whole pods', { type: 'Pod', max: cpu('3') }, {}, 0],
])('a container asks for %s', (_, range, resources, millis) => {
  const limitRanges = [
    { metadata: { namespace: 'other' }, spec: { limits: [{ type: 'Container', defaultRequest: cpu('9') }] } },
    { spec: { limits: [{ type: 'Container', ...range }] } },
  ];
  const { spec } = withDefaults(
    { spec: { containers: [{ name: 'c', resources }] } },
    { limitRanges, runtimeClasses: [] },
  );
  expect(requestsOf(spec!).cpu).toBe(millis);
});

it("adds a RuntimeClass's overhead, selector and tolerations", () => {
  const scheduling = { nodeSelector: { sandbox: 'yes' }, tolerations: [{ key: 'sandbox' }] };
  const runtimeClasses = [
    { metadata: { name: 'vm' }, handler: 'vm', overhead: { podFixed: cpu('1') }, scheduling },
  ];
  const { spec } = withDefaults(
    { spec: { containers: [], runtimeClassName: 'vm' } },
    { limitRanges: [], runtimeClasses },
  );
  expect(spec).toMatchObject({ overhead: cpu('1'), ...scheduling });
});
