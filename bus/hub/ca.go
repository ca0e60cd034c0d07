package hub

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/ccbus/ccbus/bus/internal/hubwire"
)

// certificate returns a template that never expires. Trust rests on the pinned CA and
// the member list, and a hub runs with nobody to renew its certificates.
func certificate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Unix(0, 0),
		NotAfter:  time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
	}
}

// newIdentity makes a hub's keys and its private CA.
func newIdentity() (identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return identity{}, err
	}
	ca := certificate("ccbus hub CA")
	ca.IsCA, ca.BasicConstraintsValid, ca.MaxPathLenZero, ca.KeyUsage = true, true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
	if err != nil {
		return identity{}, err
	}
	id := identity{Secret: hubwire.NewSecret()}
	id.Address.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	id.CAKey, err = x509.MarshalECPrivateKey(key)
	return id, err
}

// tlsConfigs issues the certificates for this run of a node. A route between nodes requires
// a client certificate from the same CA, which only a node can issue.
func (id identity) tlsConfigs() (clients, routes *tls.Config, err error) {
	block, _ := pem.Decode([]byte(id.Address.CA))
	if block == nil {
		return nil, nil, errors.New("the hub's CA certificate is damaged")
	}
	ca, caErr := x509.ParseCertificate(block.Bytes)
	caKey, keyErr := x509.ParseECPrivateKey(id.CAKey)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(caErr, keyErr, err); err != nil {
		return nil, nil, err
	}

	issue := func(addresses ...string) (*tls.Certificate, error) {
		der, err := x509.CreateCertificate(rand.Reader, id.leaf(addresses), ca, key.Public(), caKey)
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
	}
	own, err := issue()
	if err != nil {
		return nil, nil, err
	}

	// A host's addresses come and go, and a client is told only of the one that it has reached.
	clients = &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return issue(hello.Conn.LocalAddr().String())
	}}
	routes = &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{*own}}
	routes.RootCAs = x509.NewCertPool()
	routes.RootCAs.AddCert(ca)
	routes.ClientCAs, routes.ClientAuth, routes.ServerName = routes.RootCAs, tls.RequireAndVerifyClientCert, hubwire.ServerName
	return clients, routes, nil
}

// leaf returns the template of a node's certificate. Members check hubwire.ServerName. Other NATS clients check
// the host that they dialled, so it also names each node, loopback for a tunnel, and the hosts of more addresses.
func (id identity) leaf(addresses []string) *x509.Certificate {
	leaf := certificate(hubwire.ServerName)
	leaf.KeyUsage = x509.KeyUsageDigitalSignature
	leaf.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	leaf.DNSNames, leaf.IPAddresses = []string{hubwire.ServerName, "localhost"}, []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}
	for _, node := range id.Nodes {
		addresses = append(addresses, node.Address)
	}
	for _, address := range addresses {
		host, _, _ := net.SplitHostPort(address)
		if ip, err := netip.ParseAddr(host); err == nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip.AsSlice())
		} else if host != "" {
			leaf.DNSNames = append(leaf.DNSNames, host)
		}
	}
	return leaf
}
