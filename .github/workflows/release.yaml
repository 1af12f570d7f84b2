name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  test:
    uses: ./.github/workflows/ci.yaml
  release:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
      id-token: write
      attestations: write
    defaults:
      run:
        shell: bash # with pipefail
    env:
      VERSION: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version: "1.26"
      - name: Publish to the repository's registry
        env:
          TOKEN: ${{ github.token }}
        run: |
          registry=ghcr.io/${GITHUB_REPOSITORY,,}
          docker login "${registry%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          make publish REGISTRY="$registry" | tee "$RUNNER_TEMP/pushed"
          echo "IMAGE=$(sed -n 's/^Pushed //p' "$RUNNER_TEMP/pushed" | sed -n 1p)" >>"$GITHUB_ENV"
      - name: Push the image to a further registry, if one is set
        if: vars.IMAGE_REPOSITORY != ''
        env:
          REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${REPOSITORY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          make image IMAGE="$REPOSITORY:$VERSION" | tee -a "$RUNNER_TEMP/pushed"
          echo "IMAGE=$(sed -n '$s/^Pushed //p' "$RUNNER_TEMP/pushed")" >>"$GITHUB_ENV"
      - name: Pack the release, and list all that it has
        run: |
          make dist
          make image IMAGE=
          sed -nE 's/^Pushed (.*):[^:]*@sha256:(.*)/\2  \1/p' "$RUNNER_TEMP/pushed" >"$RUNNER_TEMP/subjects"
          (cd dist && sha256sum -- *) >>"$RUNNER_TEMP/subjects"
      # A private repository has no attestations, but on an enterprise plan.
      - uses: actions/attest-build-provenance@v4
        if: ${{ !github.event.repository.private }}
        with:
          subject-checksums: ${{ runner.temp }}/subjects
      - run: gh release create "$VERSION" --generate-notes --verify-tag --prerelease="$PRERELEASE" dist/*
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
