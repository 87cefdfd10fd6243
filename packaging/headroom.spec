# scripts/package defines the version, the terms of the bundled libraries, and the folder that holds the files.
Name: headroom
Version: %{headroom_version}
Release: 1
Summary: Keeps CI runner hosts from running out of disk
License: LicenseRef-headroom AND %{headroom_bundled_terms}
AutoReqProv: no
Requires(pre): /usr/sbin/groupadd
Recommends: ca-certificates

# The files are final, and every rpm reads gzip.
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio

%description
An agent and a command that explain what fills the disk, prune container
images and build caches without breaking running jobs, serve a deduplicating
build cache, and say before a build whether it fits.

%install
cp -a "%{headroom_files}/." "%{buildroot}"

%pre
# As the sysusers entry would, also where there is no systemd.
/usr/sbin/groupadd --system --force headroom

%post
# A first installation starts the agent, unless it is masked. An upgrade keeps the operator's choice.
if [ "$1" = 1 ]; then
  systemctl --quiet enable headroom.service || true
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
  if [ "$1" = 1 ]; then systemctl start headroom.service; else systemctl try-restart headroom.service; fi || true
fi

%preun
# The hooks stay, as a runner fails every job if one that it names is missing; without the program they do nothing.
if [ "$1" = 0 ]; then
  systemctl --quiet disable headroom.service || true
  [ ! -d /run/systemd/system ] || systemctl stop headroom.service || true
fi

%postun
[ ! -d /run/systemd/system ] || systemctl daemon-reload || true

%files
%dir /etc/headroom
%config(noreplace) /etc/headroom/config.toml
/usr/bin/headroom
/usr/lib/systemd/system/*
/usr/lib/sysusers.d/headroom.conf
/usr/share/bash-completion/completions/headroom
/usr/share/zsh/site-functions/_headroom
/usr/share/man/man1/headroom.1.gz
/usr/share/doc/headroom
%license /usr/share/licenses/headroom
