#!/usr/bin/env bash
# Builds Known.dll, which runs on .NET 8, 9 and 10. It needs no NuGet.
# SDK names a folder such as lib/dotnet/sdk/10.0.401, from conda-forge's dotnet-sdk=10.0.401.
set -euo pipefail
cd "$(dirname "$0")"
DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 "$SDK/../../dotnet" "$SDK/Roslyn/bincore/csc.dll" \
  -nologo -nostdlib -optimize -deterministic -debug- -nowin32manifest -nowarn:649 -pathmap:"$PWD=." \
  -reference:"$SDK/ref/netstandard.dll" -out:Known.dll Known.cs
