// sql.js. Without the argument "mended", it forgets to free its statements.
import initSqlJs from 'sql.js';

const mended = process.argv[2] === 'mended';
const SQL = await initSqlJs();
const db = new SQL.Database();
db.run('create table people (name, age); insert into people values ("Ada", 36), ("Alan", 41)');

function lookUpAge(name) {
  const statement = db.prepare('select age from people where name = ?');
  const [age] = statement.get([name]);
  if (mended) statement.free();
  return age;
}

let years = 0;
for (let i = 0; i < 2000; i++) years += lookUpAge(i % 2 ? 'Ada' : 'Alan');
console.log(years);
