// Package hosts runs programs on several hosts of one network, and breaks that network. A host is a
// network namespace with its own address and name, joined to a bridge by veth.
//
//	hosts.Run(t, func(net *hosts.Network) {
//		desk := net.Add("desk")
//		server := desk.Command("server", "--listen", desk.Address(7411))
//		...
//		desk.Cut(hosts.Inbound)
//		desk.Mend()
//	})
//
// The test itself runs in user, network, process and mount namespaces of its own, so it needs no root, changes
// nothing on the machine, and leaves nothing behind however it ends. It cannot reach any other network.
//
// The test and each host see each other's loopback servers, on ports that the system has chosen, through a
// link that no fault touches. So a test can call a host's daemon, and a host can call the test's mock
// model. The test also reaches the hosts' addresses, through any cut or loss. Hosts see each other only at
// those addresses, but they share one list of processes and one file system.
//
// It needs Linux, util-linux, iproute2, nftables, vde_switch and wirefilter, and tests that use it carry the build
// tag "live". Failures end the test, so call it from the test's own goroutine. It is not a stable API.
package hosts
