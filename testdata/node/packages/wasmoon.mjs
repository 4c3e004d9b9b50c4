import { LuaFactory } from 'wasmoon';

const lua = (globalThis.lua = await new LuaFactory().createEngine());
console.log(await lua.doString('kept = {} for i = 1, 100000 do kept[i] = "line " .. i end return kept[#kept]'));
