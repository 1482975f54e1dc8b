// A stand-in for Pulumi's Node.js language host. It only starts the real runners that ship in @pulumi/pulumi.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"

	sdk "github.com/pulumi/pulumi/sdk/v3"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	"toolchain/cli/orphan"
)

// The runner exits with this code once it has shown the error itself.
const alreadyReported = 32

type launcher struct {
	rpc.UnimplementedLanguageRuntimeServer
	engine string
}

func (*launcher) GetPluginInfo(context.Context, *emptypb.Empty) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{Version: "0.0.0-stand-in"}, nil
}

func (*launcher) GetRequiredPackages(context.Context, *rpc.GetRequiredPackagesRequest) (*rpc.GetRequiredPackagesResponse, error) {
	return &rpc.GetRequiredPackagesResponse{}, nil // the providers are already in PULUMI_HOME
}

func (l *launcher) Run(ctx context.Context, req *rpc.RunRequest) (*rpc.RunResponse, error) {
	args := []string{"--monitor", req.MonitorAddress, "--engine", l.engine, "--organization", req.Organization,
		"--project", req.Project, "--stack", req.Stack, "--root-directory", req.Info.RootDirectory,
		"--pwd", req.Info.ProgramDirectory, "--parallel", fmt.Sprint(req.Parallel)}
	if req.DryRun {
		args = append(args, "--dry-run")
	}
	program, err := node(ctx, req.Info, "run", os.Environ(), append(args, req.Info.EntryPoint))
	if err != nil {
		return &rpc.RunResponse{Error: err.Error()}, nil
	}
	program.Env = append(program.Env, "PULUMI_CONFIG="+asJSON(req.Config, "{}"),
		"PULUMI_CONFIG_SECRET_KEYS="+asJSON(req.ConfigSecretKeys, "[]"))
	program.Stdout, program.Stderr = os.Stdout, os.Stderr
	if err := program.Run(); err != nil {
		if program.ProcessState.ExitCode() == alreadyReported {
			return &rpc.RunResponse{Bail: true}, nil
		}
		return &rpc.RunResponse{Error: err.Error()}, nil
	}
	return &rpc.RunResponse{}, nil
}

// RunPlugin starts a policy pack, behind the SDK's proxy, which learns the stack's config first.
func (*launcher) RunPlugin(req *rpc.RunPluginRequest, stream rpc.LanguageRuntime_RunPluginServer) error {
	ctx := stream.Context()
	streams, stdout, stderr, err := rpcutil.MakeRunPluginStreams(stream, false)
	if err != nil {
		return err
	}
	defer streams.Close()
	pack, err := node(ctx, req.Info, "run-policy-pack", req.Env, append(req.Args, req.Info.ProgramDirectory))
	if err != nil {
		return err
	}
	proxy, stdout, err := sdk.NewPolicyProxy(ctx, stdout)
	if err != nil {
		return err
	}
	stack, err := proxy.AwaitConfiguration(ctx)
	if err != nil {
		return err
	}
	if stack != nil {
		pack.Env = append(pack.Env, "PULUMI_NODEJS_ORGANIZATION="+stack.Organization, "PULUMI_NODEJS_PROJECT="+stack.Project,
			"PULUMI_NODEJS_STACK="+stack.Stack, fmt.Sprint("PULUMI_NODEJS_DRY_RUN=", stack.DryRun), "PULUMI_CONFIG="+asJSON(stack.Config, "{}"))
	}
	pack.Stdout, pack.Stderr = stdout, stderr
	if err := pack.Start(); err != nil {
		return err
	}
	return proxy.Attach(ctx, pack)
}

// node prepares one of the runners in @pulumi/pulumi/cmd, as the project's own node_modules has it.
func node(ctx context.Context, info *rpc.ProgramInfo, runner string, env, args []string) (*exec.Cmd, error) {
	find := exec.CommandContext(ctx, "node", "-p", "require.resolve('@pulumi/pulumi/cmd/"+runner+"')")
	find.Dir = info.ProgramDirectory
	path, err := find.Output()
	if err != nil {
		return nil, fmt.Errorf("@pulumi/pulumi is not installed for %s: run npm ci", find.Dir)
	}
	options := info.Options.AsMap()
	if options["typescript"] != false {
		env = append(env, "PULUMI_NODEJS_TYPESCRIPT=true")
	}
	if tsconfig, ok := options["tsconfig"].(string); ok {
		env = append(env, "PULUMI_NODEJS_TSCONFIG_PATH="+tsconfig)
	}
	nodeargs, _ := options["nodeargs"].(string)
	script := []string{strings.TrimSpace(string(path))}
	line := append(strings.Fields(nodeargs), script...)
	if runner != "run" {
		line = append(script, strings.Fields(nodeargs)...) // as the official host: a pack's nodeargs never reach node
	}
	cmd := exec.CommandContext(ctx, "node", append(line, args...)...)
	cmd.Dir, cmd.Env = info.ProgramDirectory, env
	return cmd, nil
}

func asJSON(value any, empty string) string {
	if text, _ := json.Marshal(value); string(text) != "null" {
		return string(text)
	}
	return empty
}

func main() {
	go orphan.Exit()
	server, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Init: func(s *grpc.Server) error {
		rpc.RegisterLanguageRuntimeServer(s, &launcher{engine: os.Args[len(os.Args)-1]})
		return nil
	}})
	if err != nil {
		cmdutil.Exit(err)
	}
	fmt.Println(server.Port)
	<-server.Done
}
