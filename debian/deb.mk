# Included by the top Makefile.
DEB_SOURCE = $(BUILD)/deb/clq-$(VERSION)
PROOFS ?= packages service readme

.PHONY: deb test-debian

# dpkg writes into the tree and beside it, so it gets a copy. It must not see our make's variables.
deb: | $(filter deps,$(MAKECMDGOALS))
	@dpkg-checkbuilddeps || { echo '`make deps deb` installs what the packages need.'; exit 1; }
	$(RM) -r $(BUILD)/deb
	mkdir -p $(DEB_SOURCE)
	tar -c $(addprefix --exclude=,__pycache__ '.*_cache' build '*.egg-info') \
		Makefile README.md client config daemon debian docs kernels systemd tests | \
		tar -x -C $(DEB_SOURCE)
	cd $(DEB_SOURCE) && env -u MAKEFLAGS -u BUILD dpkg-buildpackage --no-sign
	$(RM) -r $(DEB_SOURCE)

test-debian: deb
	lintian --fail-on error $(BUILD)/deb/*.changes
	sh tests/debian/run.sh $(BUILD) $(PROOFS)
