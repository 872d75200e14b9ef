import { expect, it } from '@jest/globals';
import { standingsOf } from './standing';

it.each([
  [{}, ['active']],
  [{ association: 'unknown' }, ['active']],
  [{ association: 'needs-alias' }, ['not associated']],
  [{ authorization: 'Lapsed', association: 'needs-endorsement' }, ['must sign in', 'not associated']],
  [{ authorizationWarning: 'It ends tomorrow.' }, ['must sign in']],
  [{ admitted: false, authorization: 'None' }, ['not admitted']],
  [{ admitted: false, state: 'suspended' }, ['not admitted', 'suspended']],
])('calls an account with %j %j', (differences, names) => {
  const account: any = { state: 'active', admitted: true, authorization: 'Valid', ...differences };
  expect(standingsOf(account).map(({ name }) => name)).toEqual(names);
});
