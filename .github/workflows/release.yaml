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
    env:
      VERSION: ${{ github.ref_name }}
      # Set the variable to registry/repository to push an image too.
      IMAGE: ${{ vars.IMAGE_REPOSITORY && format('{0}:{1}', vars.IMAGE_REPOSITORY, github.ref_name) || '' }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - run: make dist
      - name: Push the image
        if: env.IMAGE != ''
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          make image
      - name: Attach the image that install.yaml names
        if: env.IMAGE == ''
        run: make image
      - run: gh release create "$VERSION" --generate-notes --verify-tag dist/*
        env:
          GH_TOKEN: ${{ github.token }}
